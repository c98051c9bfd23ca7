from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=1024, unique=True)),
                ("message", models.TextField()),
                ("raised_at", models.FloatField()),
                ("dismissed", models.BooleanField()),
                ("mail_due_at", models.FloatField(null=True)),
                ("mail_tries", models.IntegerField()),
            ],
        ),
    ]
