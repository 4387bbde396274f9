import django.db.models.deletion
import django.utils.timezone
import experiments.studies.models
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('studies', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Dataset',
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
                ('study_revision', models.IntegerField(null=True)),
                ('version', models.IntegerField(default=1)),
                ('upload', models.CharField(blank=True, help_text='Its folder among the uploads.', max_length=16)),
                ('recipe', models.JSONField(default=dict, help_text='How to read the upload.')),
                ('unused_rows', models.JSONField(default=list)),
                ('hash', models.CharField(blank=True, db_index=True, max_length=64)),
                ('study', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='datasets', to='studies.study')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Sweep',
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
                ('fingerprint', models.CharField(db_index=True, max_length=64)),
                ('plan', models.JSONField(help_text="The engine's plan, with hashes in place of dataset folders.")),
                ('dataset', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='sweeps', to='runs.dataset')),
                ('targets', models.ManyToManyField(related_name='+', to='runs.dataset')),
            ],
            options={
                'verbose_name': 'training sweep',
            },
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('data', models.JSONField()),
                ('sweep', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='events', to='runs.sweep')),
            ],
            options={
                'indexes': [models.Index(fields=['sweep', 'id'], name='runs_event_sweep_i_180b48_idx')],
            },
        ),
    ]
