import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ("projects", "0002_first_project"),
        ('studies', '0002_generated_stimuli'),
    ]

    operations = [
        migrations.CreateModel(
            name='Insight',
            fields=[
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='studies.study')),
                ('revision', models.IntegerField(default=0)),
                ('is_wanted', models.BooleanField(db_index=True, default=False)),
                ('made_at', models.DateTimeField(null=True)),
                ('summary', models.JSONField(default=dict)),
                ('thresholds', models.JSONField(default=list)),
                ('ranking', models.JSONField(default=list)),
            ],
        ),
        migrations.AddField(
            model_name='frozendesign',
            name='trial_list',
            field=models.TextField(blank=True, help_text="The researcher's own, as CSV, for cloning."),
        ),
        migrations.AddField(
            model_name='study',
            name='project',
            field=models.ForeignKey(default=1, on_delete=django.db.models.deletion.PROTECT, related_name='studies', to='projects.project'),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name='study',
            name='recruiter',
            field=models.CharField(blank=True, max_length=20),
        ),
        migrations.AddField(
            model_name='study',
            name='signed_workspace',
            field=models.CharField(blank=True, help_text='If set, Prolific must vouch for people.', max_length=100),
        ),
        migrations.AddField(
            model_name='study',
            name='urls',
            field=models.JSONField(default=dict, help_text="Where each exit leads, in place of the design's address."),
        ),
        migrations.AlterField(
            model_name='study',
            name='fingerprint',
            field=models.CharField(max_length=64),
        ),
        migrations.AddIndex(
            model_name='session',
            index=models.Index(fields=['participant'], name='studies_ses_partici_830926_idx'),
        ),
        migrations.AddConstraint(
            model_name='study',
            constraint=models.UniqueConstraint(fields=('project', 'fingerprint'), name='one_study_per_design'),
        ),
    ]
