"""The mail that -m asks for. An array gets one at its start and one summary at its end."""

import time

from django.db import transaction

from gridweb.jobs import rows
from gridweb.jobs.models import Mail
from gridweb.jobs.rows import JobRow
from gridweb.mailing import try_mail

BATCH = 50
NEWS = {"b": "started", "e": "ended", "a": "was aborted", "s": "was suspended"}


def send_due() -> None:
    for mail in Mail.objects.filter(due_at__lte=time.time()).order_by("id")[:BATCH]:
        again = _send(rows.jobs_by_id([mail.job_id])[mail.job_id], mail.occasion, mail.tries)
        with transaction.atomic():
            if again:
                mail.due_at, mail.tries = again, mail.tries + 1
                mail.save()
                return  # a mail server that hangs must not hold up the other timers for each mail in turn
            mail.delete()


def _send(job: JobRow, occasion: str, tries: int) -> float | None:
    submission, progress = rows.submission_of(job.id), job.progress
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
    return try_mail(subject, lines, submission.read_spec().mail_to or [f"{job.owner}@{submission.host}"], tries)
