from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('studies', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='stimulus',
            name='generated',
            field=models.BooleanField(default=False),
        ),
    ]
