from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Credential",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account", models.TextField(default="")),
                ("host", models.CharField(max_length=255)),
                ("vouched", models.BooleanField(default=False)),
                ("unproven", models.BooleanField(default=False)),
                ("created_at", models.FloatField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("token", "Token"),
                            ("link", "Link"),
                            ("session", "Session"),
                            ("join", "Join"),
                            ("host", "Host"),
                        ],
                        max_length=8,
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("label", models.CharField(default="", max_length=100)),
                ("owner", models.CharField(max_length=255)),
                ("expires_at", models.FloatField(null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="DisabledUser",
            fields=[
                ("name", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("by", models.TextField()),
                ("since", models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name="Password",
            fields=[
                ("account", models.TextField(default="")),
                ("host", models.CharField(max_length=255)),
                ("vouched", models.BooleanField(default=False)),
                ("unproven", models.BooleanField(default=False)),
                ("created_at", models.FloatField()),
                ("owner", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("hashed", models.TextField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Throttle",
            fields=[
                ("name", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("tries", models.IntegerField()),
                ("last_at", models.FloatField(db_index=True)),
            ],
        ),
    ]
