from django.db import models


class Counter(models.Model):
    """A number that only rises, such as the last job id given out."""

    name = models.CharField(primary_key=True, max_length=32)
    value = models.BigIntegerField()
