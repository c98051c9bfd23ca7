from django.db import models


class Alert(models.Model):
    """Deleted when its cause has gone. A dismissed one stays until then, so that the same trouble is told once."""

    key = models.CharField(max_length=1024, unique=True)
    message = models.TextField()
    raised_at = models.FloatField()
    dismissed = models.BooleanField()
    mail_due_at = models.FloatField(null=True)  # until it has been mailed
    mail_tries = models.IntegerField()
