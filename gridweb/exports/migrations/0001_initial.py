from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Cursor",
            fields=[
                ("name", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("event", models.BigIntegerField(default=0)),
                ("unfinished", models.TextField(default="")),
            ],
        ),
    ]
