"""What all pages share: who is visiting, what a page may load, and how a refusal is shown."""

from collections.abc import Callable

from django.http import HttpResponse

from gridweb.accounts.content_policy import POLICY
from gridweb.dashboard.responses import NEWS_COOKIE, Visit, from_htmx, page, redirect, toast
from gridweb.dashboard.sessions import COOKIE, sign_in_page
from gridweb.database.fullness import disk_full
from gridweb.language.errors import STATUSES, Refusal
from gridweb.services.accounts import signed_in

TITLES = {
    "invalid": "That cannot be done",
    "denied": "That is not allowed",
    "not_found": "Not found",
    "conflict": "That cannot be done now",
    "limit_reached": "A limit is reached",
    "unavailable": "No answer",
    "disk_full": "The disk is full",
}


def secure_cookies(get_response: Callable[[Visit], HttpResponse]) -> Callable[[Visit], HttpResponse]:
    """A cookie that is set over TLS goes back only over TLS. Plain HTTP is spoken on loopback alone."""

    def respond(request: Visit) -> HttpResponse:
        response = get_response(request)
        for cookie in response.cookies.values():
            cookie["secure"] = request.is_secure()
        return response

    return respond


class DashboardMiddleware:
    def __init__(self, get_response: Callable[[Visit], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Visit) -> HttpResponse:
        if caller := signed_in(request.COOKIES.get(COOKIE, "")):
            request.caller = caller
        if caller or request.path.startswith("/sign-in/"):
            response = self.get_response(request)
        elif from_htmx(request):
            response = redirect(request, "/")
        else:
            response = sign_in_page(request, 200 if request.path == "/" else 403)
        response.setdefault("Content-Security-Policy", POLICY)
        response["Cache-Control"] = "no-store"
        if NEWS_COOKIE in request.COOKIES and NEWS_COOKIE not in response.cookies:
            response.delete_cookie(NEWS_COOKIE, samesite="Lax")
        return response

    def process_exception(self, request: Visit, exception: Exception) -> HttpResponse | None:
        if not (refusal := exception if isinstance(exception, Refusal) else disk_full(exception)):
            return None
        if from_htmx(request):
            return toast(refusal.message, "danger")
        status, title = STATUSES[refusal.code], TITLES[refusal.code]
        return page(request, "refusal.html", {"status": status, "title": title, "message": refusal.message}, status)
