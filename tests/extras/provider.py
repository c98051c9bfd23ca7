"""An OpenID Connect provider on loopback, made of Django OAuth Toolkit: provider.py DIRECTORY PORT REDIRECT_URI"""

import sys
from pathlib import Path

import django
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.conf import settings
from django.core.management import call_command

directory, port, redirect_uri = sys.argv[1:]
key = rsa.generate_private_key(65537, 2048).private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)
FORM = '<form method="post"><input name="username"><input name="password"><button>Log in</button></form>'
settings.configure(
    SECRET_KEY="for a test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    LOGIN_URL="/login",
    CSRF_COOKIE_NAME="provider",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": Path(directory, "provider.sqlite3")}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "oauth2_provider"],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {
                "loaders": [
                    (
                        "django.template.loaders.locmem.Loader",
                        {"registration/login.html": FORM.replace("<input", "{% csrf_token %}<input", 1)},
                    )
                ]
            },
        }
    ],
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_RSA_PRIVATE_KEY": key.decode(),
        "PKCE_REQUIRED": True,
        "SCOPES": {"openid": "", "profile": "", "email": ""},
        "OAUTH2_VALIDATOR_CLASS": f"{__name__}.Validator",
    },
)
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from django.contrib.auth.views import LoginView  # noqa: E402
from django.urls import include, path  # noqa: E402
from oauth2_provider.models import Application  # noqa: E402
from oauth2_provider.oauth2_validators import OAuth2Validator  # noqa: E402


class Validator(OAuth2Validator):
    def get_additional_claims(self, request):
        return {"email": request.user.email, "email_verified": request.user.username != "unverified"}

    def get_userinfo_claims(self, request):
        return super().get_userinfo_claims(request) | {"unix_name": request.user.email.partition("@")[0]}


urlpatterns = [path("login", LoginView.as_view()), path("o/", include("oauth2_provider.urls"))]
call_command("migrate", verbosity=0, skip_checks=True)
for name, email in {
    "ann": "nobody@lab.example",
    "unverified": "nobody@lab.example",
    "stranger": "nobody@lab.example.other.example",
    "boss": "root@lab.example",
}.items():
    User.objects.create_user(name, email, "secret")
Application.objects.create(
    client_id="gridweb",
    client_secret="client-secret",
    client_type="confidential",
    authorization_grant_type="authorization-code",
    redirect_uris=redirect_uri,
    algorithm="RS256",
    skip_authorization=True,
)
call_command("runserver", f"127.0.0.1:{port}", use_reloader=False, skip_checks=True)
