"""What all pages share: who is visiting, what a page may load, and how a refusal is shown."""

from collections.abc import Callable

from django.http import HttpResponse

from gridweb.dashboard.responses import NEWS_COOKIE, Visit, from_htmx, page, redirect, toast
from gridweb.dashboard.sessions import COOKIE
from gridweb.language.errors import Refusal
from gridweb.services.accounts import signed_in

# Style attributes size bars and place nodes. No script, stylesheet or handler may be inline.
POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src-attr 'unsafe-inline'; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
REFUSALS = {
    "invalid": (400, "That cannot be done"),
    "denied": (403, "That is not allowed"),
    "not_found": (404, "Not found"),
    "conflict": (409, "That cannot be done now"),
    "limit_reached": (429, "A limit is reached"),
    "unavailable": (503, "No answer"),
}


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
            response = page(request, "signed_out.html", status=200 if request.path == "/" else 403)
        response.setdefault("Content-Security-Policy", POLICY)
        response["Cache-Control"] = "no-store"
        if NEWS_COOKIE in request.COOKIES and NEWS_COOKIE not in response.cookies:
            response.delete_cookie(NEWS_COOKIE, samesite="Lax")
        return response

    def process_exception(self, request: Visit, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Refusal):
            return None
        if from_htmx(request):
            return toast(exception.message, "danger")
        status, title = REFUSALS[exception.code]
        return page(request, "refusal.html", {"status": status, "title": title, "message": exception.message}, status)
