"""Signing a browser in and out."""

from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_GET, require_POST

from gridweb.accounts import ways
from gridweb.dashboard.responses import page, redirect
from gridweb.language.errors import STATUSES, Refusal, Unavailable
from gridweb.services import accounts, sign_in

# Browsers share cookies between the ports of a host, so each cluster has a name of its own.
COOKIE = f"gridweb_{salted_hmac('session cookie', '').hexdigest()[:12]}"
ATTEMPT_COOKIE, ATTEMPT_SECONDS = f"{COOKIE}_oidc", 600


def offered_ways() -> tuple[ways.Ways, str]:
    """And what is wrong with the file, which leaves only links."""
    try:
        return ways.configured(), ""
    except Unavailable as broken:
        return ways.Ways(passwords=False), broken.message


def sign_in_page(request: HttpRequest, status: int, complaint: str = "") -> HttpResponse:
    offered, fault = offered_ways()
    context = {
        "takes_passwords": offered.passwords or bool(offered.ldap),
        "keeps_passwords": offered.passwords,
        "provider": offered.oidc and offered.oidc.label,
        "complaint": complaint or fault,
    }
    return page(request, "signed_out.html", context, status)


@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    return _enter(request, accounts.sign_in(secret))


@require_POST
def by_password(request: HttpRequest) -> HttpResponse:
    try:
        return _enter(request, sign_in.with_password(request.POST.get("name", ""), request.POST.get("password", "")))
    except Refusal as refusal:
        return sign_in_page(request, STATUSES[refusal.code], refusal.message)


@require_GET
def leave_for_provider(request: HttpRequest) -> HttpResponse:
    url, attempt = sign_in.leave_for_provider()
    response = redirect(request, url)
    response.set_signed_cookie(
        ATTEMPT_COOKIE, ".".join(attempt), max_age=ATTEMPT_SECONDS, httponly=True, samesite="Lax"
    )
    return response


@require_GET
def return_from_provider(request: HttpRequest) -> HttpResponse:
    kept = request.get_signed_cookie(ATTEMPT_COOKIE, default="", max_age=ATTEMPT_SECONDS)
    attempt = sign_in.Attempt(*kept.split(".")) if kept else None
    session = sign_in.return_from_provider(attempt, request.GET.get("state", ""), request.GET.get("code", ""))
    response = _enter(request, session)
    response.delete_cookie(ATTEMPT_COOKIE, samesite="Lax")
    return response


def _enter(request: HttpRequest, session: str) -> HttpResponse:
    accounts.sign_out(request.COOKIES.get(COOKIE, ""))
    response = redirect(request, "/")
    response.set_cookie(COOKIE, session, accounts.SESSION_SECONDS, httponly=True, samesite="Lax")
    return response


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    accounts.sign_out(request.COOKIES[COOKIE])
    response = redirect(request, "/")
    response.delete_cookie(COOKIE, samesite="Lax")
    return response
