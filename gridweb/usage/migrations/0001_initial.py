from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ClusterUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.IntegerField()),
                ("at", models.BigIntegerField()),
                ("samples", models.IntegerField()),
                ("slots", models.BigIntegerField()),
                ("used", models.BigIntegerField()),
                ("waiting", models.BigIntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("step", "at"), name="one_cluster_use")],
            },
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
            name="RunSample",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run_id", models.BigIntegerField()),
                ("at", models.FloatField(db_index=True)),
                ("cpu", models.FloatField()),
                ("rss", models.FloatField()),
                ("vmem", models.FloatField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("run_id", "at"), name="one_run_sample")],
            },
        ),
    ]
