from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="AdvanceReservation",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("starts_at", models.FloatField()),
                ("ends_at", models.FloatField()),
                ("details", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="AdvanceSubmission",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("submitted_at", models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name="HostState",
            fields=[
                ("name", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("only_user", models.CharField(default="", max_length=255)),
                ("load", models.TextField(default="{}")),
                ("heard_at", models.FloatField(default=0)),
                ("heard", models.BooleanField(default=False)),
                ("instance", models.CharField(db_default="", max_length=32)),
                ("clock", models.FloatField(db_default=0)),
                ("owes_recall", models.BooleanField(db_default=False)),
                ("serial", models.BigIntegerField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="QueueState",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("queue", models.CharField(max_length=255)),
                ("host", models.CharField(max_length=255)),
                (
                    "letter",
                    models.CharField(choices=[("d", "Disabled"), ("s", "Suspended"), ("E", "Error")], max_length=1),
                ),
                ("actor", models.CharField(max_length=512)),
                ("reason", models.TextField()),
                ("since", models.FloatField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("queue", "host", "letter"), name="one_queue_state")],
            },
        ),
        migrations.CreateModel(
            name="ShareUsage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("owner", models.CharField(max_length=255)),
                ("project", models.CharField(max_length=255)),
                ("at", models.FloatField()),
                ("cpu", models.FloatField()),
                ("mem", models.FloatField()),
                ("io", models.FloatField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("owner", "project"), name="one_share_usage")],
            },
        ),
    ]
