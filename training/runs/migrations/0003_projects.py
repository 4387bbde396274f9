import django.db.models.deletion
import django.utils.timezone
import experiments.studies.models
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ("projects", "0002_first_project"),
        ('runs', '0002_evaluations'),
        ('studies', '0003_projects'),
    ]

    operations = [
        migrations.CreateModel(
            name='Worker',
            fields=[
                ('name', models.CharField(max_length=300, primary_key=True, serialize=False)),
                ('devices', models.TextField()),
                ('seen_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name='dataset',
            name='project',
            field=models.ForeignKey(default=1, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project'),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name='dataset',
            name='sessions',
            field=models.ManyToManyField(help_text='Those whose trials count in it.', related_name='datasets', to='studies.session'),
        ),
        migrations.AddField(
            model_name='sweep',
            name='project',
            field=models.ForeignKey(default=1, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project'),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name='sweep',
            name='summary',
            field=models.JSONField(default=dict, help_text='Its verdicts, mean scores and losses, once it is done.'),
        ),
        migrations.CreateModel(
            name='StudyDraft',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=120)),
                ('simulated', models.BooleanField(default=False)),
                ('status', models.CharField(choices=[('draft', 'Draft'), ('queued', 'Queued'), ('running', 'Running'), ('done', 'Done'), ('failed', 'Failed'), ('cancelled', 'Cancelled'), ('erased', 'Erased')], db_index=True, default='queued', max_length=10)),
                ('attempt', models.IntegerField(default=0, help_text='Tells a worker that its claim has passed to another.')),
                ('crashes', models.IntegerField(default=0)),
                ('cancel_requested', models.BooleanField(default=False)),
                ('activity', models.JSONField(default=list, help_text='What it is doing, how many are done, and of how many.')),
                ('error', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('heartbeat_at', models.DateTimeField(null=True)),
                ('finished_at', models.DateTimeField(null=True)),
                ('key', models.CharField(default=experiments.studies.models.random_key, max_length=16, unique=True)),
                ('intent', models.CharField(choices=[('read', 'Read'), ('rehearse', 'Rehearse'), ('open', 'Open')], default='read', max_length=8)),
                ('people', models.IntegerField(default=0, help_text='To simulate.')),
                ('design', models.JSONField()),
                ('gallery', models.JSONField(default=dict, help_text='Counts and problems. Empty until the images have been read.')),
                ('trial_list', models.TextField(blank=True)),
                ('stimuli', models.JSONField(default=list)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('rehearsal', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='studies.study')),
                ('study', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='studies.study')),
            ],
            options={
                'abstract': False,
            },
        ),
    ]
