"""The mail that -m asks for. An array gets one at its start and one summary at its end."""

import logging
import time

from django.core.mail import send_mail
from django.db import transaction

from gridweb.jobs import rows
from gridweb.jobs.models import Mail
from gridweb.jobs.rows import JobRow

BATCH = 50
RETRY_SECONDS = 60, 600, 3600, 6 * 3600, 24 * 3600
NEWS = {"b": "started", "e": "ended", "a": "was aborted", "s": "was suspended"}

log = logging.getLogger(__name__)


def send_due() -> None:
    for mail in Mail.objects.filter(due_at__lte=time.time()).order_by("id")[:BATCH]:
        try:
            _send(rows.jobs_by_id([mail.job_id])[mail.job_id], mail.occasion)
        except (OSError, ValueError) as error:
            log.warning("the mail about job %d was not sent: %s", mail.job_id, error)
            if mail.tries < len(RETRY_SECONDS):
                mail.due_at, mail.tries = time.time() + RETRY_SECONDS[mail.tries], mail.tries + 1
                with transaction.atomic():
                    mail.save()
                return  # a mail server that hangs must not hold up the other timers for each mail in turn
        with transaction.atomic():
            mail.delete()


def _send(job: JobRow, occasion: str) -> None:
    submission, progress = rows.submissions([job.id])[job.id], job.progress
    subject = f"Job{'-array' * job.is_array} {job.id} ({job.name}) {NEWS[occasion]}"
    lines = [subject, "", f"User: {job.owner}", f"State: {job.state}"]
    if job.is_array:
        lines.append(f"Tasks: {progress.succeeded} succeeded, {progress.failed} failed, {progress.deleted} deleted")
    else:
        for run in rows.runs_where("job_id = %s ORDER BY attempt DESC LIMIT 1", job.id):
            lines.append(f"Queue: {run.queue}@{run.host}")
            lines += [f"Result: {run.outcome.reason}"] if run.outcome else []
    if progress.error:
        lines.append(f"Error: {progress.error_reason}")
    send_mail(subject, "\n".join(lines), None, submission.read_spec().mail_to or [f"{job.owner}@{submission.host}"])
