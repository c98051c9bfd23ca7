"""Slows the guessing of passwords. It counts by name and never by address, since everyone shares the login nodes."""

import math
import time

from django.db import transaction

from gridweb.accounts.models import Throttle
from gridweb.language.errors import LimitReached

FREE_TRIES = 5
FIRST_PAUSE, LONGEST_PAUSE = 30, 15 * 60  # it doubles with each further try
REMEMBERED_SECONDS = 86400


def count_try(name: str) -> None:
    """Before the password is looked at, so that tries made side by side count too."""
    now, key = time.time(), name.lower()  # LDAP ignores letter case
    with transaction.atomic():
        Throttle.objects.filter(last_at__lt=now - REMEMBERED_SECONDS).delete()
        past = Throttle.objects.filter(name=key).first() or Throttle(key, 0, now)
        if past.tries >= FREE_TRIES:
            pause = min(FIRST_PAUSE * 2 ** (past.tries - FREE_TRIES), LONGEST_PAUSE)
            if (left := math.ceil(past.last_at + pause - now)) > 0:
                raise LimitReached(f'too many wrong passwords for "{name}": wait {left} s, or use `gridweb login`')
        Throttle(key, past.tries + 1, now).save()


def forgive(name: str) -> None:
    with transaction.atomic():
        Throttle.objects.filter(name=name.lower()).delete()
