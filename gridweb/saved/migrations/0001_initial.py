from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="JobTemplate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("owner", models.CharField(max_length=255)),
                ("name", models.CharField(max_length=100)),
                ("spec", models.TextField()),
                ("saved_at", models.FloatField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("owner", "name"), name="one_template")],
            },
        ),
    ]
