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
