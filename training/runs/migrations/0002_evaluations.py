from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="sweep",
            name="evaluations",
            field=models.CharField(blank=True, help_text="The fingerprint of its evaluations.", max_length=64),
        ),
    ]
