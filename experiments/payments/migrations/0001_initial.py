import django.db.models.deletion
import django.utils.timezone
from decimal import Decimal
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('studies', '0003_projects'),
    ]

    operations = [
        migrations.CreateModel(
            name='Listing',
            fields=[
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, serialize=False, to='studies.study')),
                ('remote_id', models.CharField(max_length=100)),
                ('status', models.CharField(default='UNPUBLISHED', max_length=40)),
                ('places', models.IntegerField()),
                ('budget', models.DecimalField(decimal_places=2, default=Decimal('0'), max_digits=12)),
                ('cost', models.DecimalField(decimal_places=2, default=Decimal('0'), help_text='Of the places that have been published.', max_digits=12)),
                ('costed_places', models.IntegerField(default=0)),
                ('checked_at', models.DateTimeField(null=True)),
                ('next_check_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('error', models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='Payout',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('route', models.CharField(choices=[('approval', 'Approval'), ('bonus', 'Bonus')], max_length=8)),
                ('state', models.CharField(choices=[('listed', 'Listed, to be paid by hand'), ('queued', 'On its way'), ('paying', 'Being sent'), ('unknown', 'Outcome unknown'), ('done', 'Done'), ('void', 'Not paid')], max_length=8)),
                ('people', models.IntegerField()),
                ('amount', models.DecimalField(decimal_places=2, default=Decimal('0'), max_digits=12)),
                ('cost', models.DecimalField(decimal_places=2, default=Decimal('0'), help_text='What Prolific takes for a bonus, with its fees. It counts against the budget.', max_digits=12)),
                ('confirmed_by', models.CharField(max_length=150)),
                ('confirmed_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('sent_at', models.DateTimeField(null=True)),
                ('note', models.TextField(blank=True)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='payouts', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Entry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('reward', 'Reward'), ('part_pay', 'Part Pay'), ('bonus', 'Bonus')], max_length=8)),
                ('route', models.CharField(choices=[('approval', 'Approval'), ('bonus', 'Bonus')], max_length=8)),
                ('state', models.CharField(choices=[('due', 'Due'), ('pending', 'Pending'), ('paid', 'Paid'), ('refused', 'Refused')], max_length=8)),
                ('amount', models.DecimalField(decimal_places=2, default=Decimal('0'), max_digits=12)),
                ('note', models.TextField(blank=True)),
                ('sent_at', models.DateTimeField(null=True)),
                ('session', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='entries', to='studies.session')),
                ('payout', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='entries', to='payments.payout')),
            ],
            options={
                'constraints': [models.UniqueConstraint(condition=models.Q(('kind', 'bonus'), _negated=True), fields=('session', 'kind'), name='owed_once')],
            },
        ),
        migrations.CreateModel(
            name='Submission',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('remote_id', models.CharField(max_length=100)),
                ('status', models.CharField(max_length=40)),
                ('listing', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='submissions', to='payments.listing')),
                ('session', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, to='studies.session')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('listing', 'remote_id'), name='one_row_per_submission')],
            },
        ),
    ]
