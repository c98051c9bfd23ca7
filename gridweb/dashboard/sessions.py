"""Signing a browser in and out."""

from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_GET, require_POST

from gridweb.dashboard.responses import redirect
from gridweb.services import accounts

# Browsers share cookies between the ports of a host, so each cluster has a name of its own.
COOKIE = f"gridweb_{salted_hmac('session cookie', '').hexdigest()[:12]}"


@require_GET
def sign_in(request: HttpRequest, secret: str) -> HttpResponse:
    session = accounts.sign_in(secret)
    response = redirect(request, "/")
    response.set_cookie(
        COOKIE, session, accounts.SESSION_SECONDS, secure=request.is_secure(), httponly=True, samesite="Lax"
    )
    return response


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    accounts.sign_out(request.COOKIES[COOKIE])
    response = redirect(request, "/")
    response.delete_cookie(COOKIE, samesite="Lax")
    return response
