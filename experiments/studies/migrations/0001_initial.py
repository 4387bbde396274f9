import django.db.models.deletion
import django.utils.timezone
import experiments.studies.models
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Session',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('participant', models.CharField(help_text="The recruiter's ID. It never enters a dataset.", max_length=200)),
                ('exit', models.CharField(blank=True, help_text='How it first ended, which decides its code.', max_length=20)),
                ('nonce', models.CharField(default=experiments.studies.models.random_key, max_length=16)),
                ('preview', models.BooleanField(default=False)),
                ('status', models.CharField(choices=[('active', 'Active'), ('dropped_out', 'Dropped out'), ('complete', 'Complete'), ('declined', 'Declined consent'), ('wrong_device', 'Wrong device'), ('full', 'Found it full'), ('failed_practice', 'Failed practice'), ('quit', 'Stopped early'), ('technical', 'Technical failure'), ('withdrawn', 'Withdrawn')], max_length=20)),
                ('condition', models.CharField(blank=True, max_length=80)),
                ('seed', models.CharField(blank=True, max_length=40)),
                ('topping_up', models.BooleanField(default=False, help_text='The pool had less than a whole session left.')),
                ('late', models.BooleanField(default=False, help_text='Came back after their trials had returned to the pool.')),
                ('consent_version', models.CharField(blank=True, max_length=12)),
                ('consented_at', models.DateTimeField(null=True)),
                ('seen_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('ended_at', models.DateTimeField(null=True)),
                ('device', models.JSONField(default=dict)),
                ('questionnaire', models.JSONField(null=True)),
                ('problems', models.JSONField(default=list)),
                ('flags', models.JSONField(default=list)),
                ('overruled', models.BooleanField(help_text="A researcher's decision to include or exclude.", null=True)),
                ('overrule_reason', models.TextField(blank=True)),
                ('included', models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name='Study',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=80)),
                ('slug', models.CharField(default=experiments.studies.models.random_key, max_length=16, unique=True)),
                ('fingerprint', models.CharField(max_length=64, unique=True)),
                ('seed', models.IntegerField()),
                ('simulated', models.BooleanField(default=False)),
                ('paused', models.BooleanField(default=False)),
                ('max_active_sessions', models.PositiveIntegerField(blank=True, null=True)),
                ('pool_size', models.IntegerField()),
                ('revision', models.IntegerField(default=0, help_text='Rises whenever an export would come out differently.')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('codes', models.JSONField(help_text='The completion code of each exit.')),
                ('publication', models.JSONField(default=dict, help_text='Authors, licence and the like, for its datasets.')),
            ],
            options={
                'verbose_name_plural': 'studies',
            },
        ),
        migrations.CreateModel(
            name='Response',
            fields=[
                ('id', models.BigIntegerField(primary_key=True, serialize=False)),
                ('response', models.TextField()),
                ('rt_ms', models.FloatField(null=True)),
                ('received_at', models.DateTimeField()),
                ('evidence', models.TextField(help_text='JSON; see answers.Evidence.')),
            ],
        ),
        migrations.CreateModel(
            name='Erasure',
            fields=[
                ('session', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, serialize=False, to='studies.session')),
                ('hashes', models.JSONField(default=list, help_text='The datasets that held the person, and were deleted.')),
                ('finished_at', models.DateTimeField(db_index=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Payment',
            fields=[
                ('session', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, serialize=False, to='studies.session')),
                ('amount', models.DecimalField(decimal_places=2, max_digits=9)),
            ],
        ),
        migrations.CreateModel(
            name='Playlist',
            fields=[
                ('session', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='studies.session')),
                ('trials', models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name='FrozenDesign',
            fields=[
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='studies.study')),
                ('settings', models.JSONField(help_text='With every default spelled out, so that upgrades do not change it.')),
                ('practice_bank', models.JSONField()),
            ],
        ),
        migrations.AddField(
            model_name='session',
            name='study',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='sessions', to='studies.study'),
        ),
        migrations.CreateModel(
            name='PoolTrial',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('condition', models.CharField(max_length=80)),
                ('misses', models.SmallIntegerField(default=0, help_text='Unusable answers from included sessions.')),
                ('trial', models.JSONField()),
                ('holder', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='held_trials', to='studies.session')),
                ('study', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Stimulus',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.IntegerField()),
                ('image', models.TextField()),
                ('file', models.CharField(max_length=80)),
                ('label', models.TextField()),
                ('text', models.TextField()),
                ('group', models.TextField()),
                ('split', models.CharField(max_length=5)),
                ('study', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='studies.study')),
            ],
        ),
        migrations.AddIndex(
            model_name='session',
            index=models.Index(fields=['study', 'status'], name='studies_ses_study_i_0d9a7e_idx'),
        ),
        migrations.AddConstraint(
            model_name='session',
            constraint=models.UniqueConstraint(fields=('study', 'participant', 'preview'), name='one_session_per_person'),
        ),
        migrations.AddIndex(
            model_name='pooltrial',
            index=models.Index(condition=models.Q(('holder__isnull', True)), fields=['study', 'condition', 'id'], name='free_trials'),
        ),
        migrations.AddIndex(
            model_name='pooltrial',
            index=models.Index(condition=models.Q(('holder__isnull', False)), fields=['holder'], name='held_trials'),
        ),
        migrations.AddIndex(
            model_name='pooltrial',
            index=models.Index(fields=['study', 'misses'], name='missed_trials'),
        ),
        migrations.AddConstraint(
            model_name='stimulus',
            constraint=models.UniqueConstraint(fields=('study', 'position'), name='one_stimulus_per_position'),
        ),
    ]
