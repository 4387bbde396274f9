from django.db import migrations

VIEWER, MEMBER, OWNER = 1, 2, 3


def found_the_lab(apps, schema_editor):
    """It has the key 1, under which later migrations file what exists. Accounts keep no more than they could do."""
    lab = apps.get_model("projects", "Project").objects.create(name="Lab")
    for user in apps.get_model("auth", "User").objects.filter(is_staff=True):
        rights = {*user.user_permissions.values_list("codename", flat=True)}
        rights |= {*user.groups.values_list("permissions__codename", flat=True)}
        if user.is_superuser:
            lab.memberships.create(user=user, role=OWNER)
        elif {"change_study", "change_session"} <= rights:
            lab.memberships.create(user=user, role=MEMBER)
        elif rights & {"view_study", "change_study"}:
            lab.memberships.create(user=user, role=VIEWER)


class Migration(migrations.Migration):
    dependencies = [("projects", "0001_initial"), ("auth", "0012_alter_user_first_name_max_length")]

    operations = [migrations.RunPython(found_the_lab, migrations.RunPython.noop)]
