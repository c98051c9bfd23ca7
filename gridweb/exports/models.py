from django.db import models


class Cursor(models.Model):
    """How far one export has come."""

    name = models.CharField(primary_key=True, max_length=32)
    event = models.BigIntegerField(default=0)  # the last one that is safely in the file
    unfinished = models.TextField(default="")  # a Mark, from before a write until its end is recorded
