"""Trouble that an admin should hear of. An alert is open from when it is raised until its cause has gone.

Both calls write only if something changes, and may be made inside or outside a transaction.
"""

import time

from django.db import transaction

from gridweb import wake
from gridweb.database import sql

MAX_MESSAGE = 2000


def raise_alert(key: str, message: str) -> None:
    """Raised again under the same key, it takes the new message, but is neither mailed nor reopened."""
    message = message[:MAX_MESSAGE].encode(errors="backslashreplace").decode()
    if _message_of(key) != message:
        now, columns = time.time(), ("key", "message", "raised_at", "dismissed", "mail_due_at", "mail_tries")
        with transaction.atomic(savepoint=False):
            conflict = 'ON CONFLICT ("key") DO UPDATE SET message = excluded.message'
            sql.insert("alerts_alert", columns, [(key, message, now, False, now, 0)], conflict)
            wake.on_commit(wake.CLUSTER)


def clear_alert(key: str) -> None:
    if _message_of(key) is not None:
        with transaction.atomic(savepoint=False):
            sql.execute('DELETE FROM alerts_alert WHERE "key" = %s', [key])
            wake.on_commit(wake.CLUSTER)


def _message_of(key: str) -> str | None:
    found = sql.select('SELECT message FROM alerts_alert WHERE "key" = %s', [key])
    return found[0][0] if found else None
