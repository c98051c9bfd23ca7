"""Django's settings. All that differs between sites is in the data directory, `GRIDWEB_DATA`, or in variables."""

import os
import socket
import sys
from datetime import UTC, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from gridweb import datadir

PACKAGE = Path(__file__).parent
# A wheel carries the templates and static files inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
DATA = datadir.default_data_directory()
DATABASE_URL, REDIS_URL = os.environ.get("DATABASE_URL", ""), os.environ.get("REDIS_URL", "")

SECRET_KEY = datadir.prepare(DATA)
ALLOWED_HOSTS = ["*"]  # no link is ever built from the Host header
ROOT_URLCONF = "gridweb.urls"
ASGI_APPLICATION = "gridweb.asgi.application"
APPEND_SLASH = False
USE_I18N = False
TIME_ZONE = "UTC"
LOGGING_CONFIG = None  # `gridweb up` sets up the log

CALENDAR_ZONE: tzinfo = UTC
if "GRIDWEB_TIME_ZONE" in os.environ:
    CALENDAR_ZONE = ZoneInfo(os.environ["GRIDWEB_TIME_ZONE"])
elif (MACHINE_ZONE := Path("/etc/localtime")).exists():
    with MACHINE_ZONE.open("rb") as file:
        CALENDAR_ZONE = ZoneInfo.from_file(file)

INSTALLED_APPS = [
    "daphne",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "gridweb.database",
    "gridweb.accounts",
    "gridweb.cluster",
    "gridweb.alerts",
    "gridweb.jobs",
    "gridweb.dispatch",
    "gridweb.usage",
    "gridweb.saved",
    "gridweb.summaries",
    "gridweb.exports",
    "gridweb.dashboard",
]

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {
    "default": {
        "ENGINE": "gridweb.database",
        "NAME": DATA / datadir.DATABASE,
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "timeout": 60,
            # Each thread has a connection, whose cache every commit empties, so a large one only takes memory.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-200",
        },
    }
}
if DATABASE_URL:
    from gridweb.database.postgresql.url import database_settings

    DATABASES = {"default": database_settings(DATABASE_URL)}
else:  # DRF would load psycopg wherever that is installed, which takes 9 MB
    sys.modules["django.contrib.postgres"] = None  # type: ignore[assignment]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]

# For the pages. The API and the q-commands take no cookies, and are served without any.
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "gridweb.dashboard.middleware.secure_cookies",
    "django.middleware.csrf.CsrfViewMiddleware",
    "gridweb.dashboard.middleware.DashboardMiddleware",
]
CSRF_COOKIE_SECURE = CSRF_COOKIE_HTTPONLY = True
SECURE_HSTS_SECONDS = 365 * 86400
SILENCED_SYSTEM_CHECKS = [
    "security.W008",  # beyond loopback there is no plain port to redirect from
    "security.W005",  # HSTS for subdomains, and its preload list, bind other servers of the site
    "security.W021",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": ["django.template.context_processors.request", "gridweb.dashboard.context.frame"]
        },
    }
]
CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 2**20  # the server refuses a larger body before it reads it
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000  # the share tree's form has up to four for each node

REST_FRAMEWORK: dict[str, object] = {
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Gridweb",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "PREPROCESSING_HOOKS": ["gridweb.api.reference.public_endpoints"],
    "POSTPROCESSING_HOOKS": ["gridweb.api.reference.add_components"],
}

EMAIL_HOST = os.environ.get("GRIDWEB_SMTP_HOST", "localhost")
EMAIL_PORT = int(os.environ.get("GRIDWEB_SMTP_PORT", "25"))
EMAIL_TIMEOUT = 5
DEFAULT_FROM_EMAIL = os.environ.get("GRIDWEB_MAIL_FROM", f"gridweb@{socket.gethostname()}")
