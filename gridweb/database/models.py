from django.db import models


class Counter(models.Model):
    """A number that only rises, such as the last job id given out."""

    name = models.CharField(primary_key=True, max_length=32)
    value = models.BigIntegerField()


class SharedFile(models.Model):
    """A key that all servers must have alike. Each keeps a copy in its data directory."""

    name = models.CharField(primary_key=True, max_length=32)
    content = models.TextField()
