from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Block",
            fields=[
                ("block", models.BigIntegerField(primary_key=True, serialize=False)),
                ("last_end", models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name="DailyUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.IntegerField()),
                ("owner", models.CharField(max_length=255)),
                ("project", models.CharField(max_length=255)),
                ("queue", models.CharField(max_length=255)),
                ("runs", models.BigIntegerField()),
                ("failed", models.BigIntegerField()),
                ("wallclock", models.FloatField()),
                ("slot_time", models.FloatField()),
                ("cpu", models.FloatField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("day", "owner", "project", "queue"), name="one_daily_use")
                ],
            },
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("host", models.CharField(max_length=255)),
                ("queue", models.CharField(max_length=255)),
                ("group", models.CharField(max_length=255)),
                ("owner", models.CharField(max_length=255)),
                ("project", models.CharField(max_length=255)),
                ("department", models.CharField(max_length=255)),
                ("account", models.CharField(max_length=512)),
                ("pe", models.CharField(max_length=255)),
                ("slots", models.IntegerField()),
                ("first_run", models.BigIntegerField()),
                ("last_run", models.BigIntegerField()),
                ("runs", models.BigIntegerField()),
                ("wallclock", models.FloatField()),
                ("ru_utime", models.FloatField()),
                ("ru_stime", models.FloatField()),
                ("cpu", models.FloatField()),
                ("mem", models.FloatField()),
                ("io", models.FloatField()),
                ("iow", models.FloatField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("host", "queue", "group", "owner", "project", "department", "account", "pe", "slots"),
                        name="one_summary",
                    )
                ],
            },
        ),
    ]
