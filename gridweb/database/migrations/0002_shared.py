from typing import Any

from django.db import migrations, models

NOTES = """
    CREATE UNLOGGED TABLE database_note (
        board text COLLATE "C", box text COLLATE "C", key bytea,
        value bytea NOT NULL, rank bigint NOT NULL, at timestamptz NOT NULL,
        PRIMARY KEY (board, box, key)
    );
    ALTER TABLE database_note ALTER value SET STORAGE EXTERNAL
"""


def create_notes(apps: Any, editor: Any) -> None:
    """For `board`. A note lives for moments, so it is not worth compressing."""
    if editor.connection.vendor == "postgresql":
        editor.execute(NOTES)


class Migration(migrations.Migration):
    dependencies = [("database", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="SharedFile",
            fields=[
                ("name", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("content", models.TextField()),
            ],
        ),
        migrations.RunPython(create_notes),
    ]
