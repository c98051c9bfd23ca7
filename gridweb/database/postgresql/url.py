"""`DATABASE_URL`, as Django's settings."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

# A database machine that has vanished is noticed within seconds. The URL may say otherwise.
DEFAULTS = {
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "tcp_user_timeout": 8000,
    "target_session_attrs": "read-write",
}


def database_settings(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except ProgrammingError:  # its message may quote the password
        given = {}
    if not (name := given.pop("dbname", None)):
        raise ImproperlyConfigured("DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE")
    options = DEFAULTS | given | {"prepare_threshold": 2}
    return {"ENGINE": "gridweb.database.postgresql", "NAME": name, "CONN_MAX_AGE": None, "OPTIONS": options}
