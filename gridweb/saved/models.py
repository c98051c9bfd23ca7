from django.db import models


class JobTemplate(models.Model):
    owner = models.CharField(max_length=255)
    name = models.CharField(max_length=100)
    spec = models.TextField()  # a JobSpec
    saved_at = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="one_template")]
