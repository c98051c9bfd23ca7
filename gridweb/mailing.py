"""Sends a mail, and says when to try again if that fails."""

import logging
import time
from collections.abc import Sequence

from django.core.mail import send_mail

RETRY_SECONDS = 60, 600, 3600, 6 * 3600, 24 * 3600

log = logging.getLogger(__name__)


def try_mail(subject: str, lines: Sequence[str], recipients: Sequence[str], tries: int) -> float | None:
    """The time for the next try; None if it was sent, or has failed too often."""
    try:
        send_mail(subject, "\n".join(lines), None, recipients)
    except (OSError, ValueError) as error:
        log.warning('the mail "%s" was not sent: %s', subject, error)
        if tries < len(RETRY_SECONDS):
            return time.time() + RETRY_SECONDS[tries]
    return None
