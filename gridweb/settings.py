"""Django's settings. All that differs between sites is in the data directory, `GRIDWEB_DATA`."""

import os
from pathlib import Path

from gridweb.datadir import default_data_directory, secret_key

PACKAGE = Path(__file__).parent
# A wheel carries the templates and static files inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
DATA = Path(os.environ.get("GRIDWEB_DATA") or default_data_directory())

SECRET_KEY = secret_key(DATA)
ALLOWED_HOSTS = ["*"]  # no link is ever built from the Host header
ROOT_URLCONF = "gridweb.urls"
ASGI_APPLICATION = "gridweb.asgi.application"
APPEND_SLASH = False
USE_I18N = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "gridweb.database",
    "gridweb.accounts",
    "gridweb.cluster",
    "gridweb.jobs",
    "gridweb.dispatch",
    "gridweb.dashboard",
]

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {
    "default": {
        "ENGINE": "gridweb.database",
        "NAME": DATA / "gridweb.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }
}

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
