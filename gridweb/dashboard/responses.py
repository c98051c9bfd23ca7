"""What a view answers with.

A view takes a `Visit`, calls a service as `request.caller`, and returns `page`, `toast` or `redirect`. It need not
catch a `Refusal`: the middleware makes that a toast for htmx, and an error page otherwise.
"""

from collections.abc import Mapping
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string

from gridweb.accounts.caller import Caller
from gridweb.jobs.results import printable

Context = Mapping[str, Any]
Tone = Literal["success", "warning", "danger"]
NEWS_COOKIE, NEWS_SECONDS = "gridweb_news", 20


class Visit(HttpRequest):
    """A request from a signed-in browser."""

    caller: Caller


def render(template: str, context: Context, request: HttpRequest | None = None) -> str:
    """Stored text may hold bytes that are not UTF-8, which are shown as `?`."""
    return printable(render_to_string(template, context, request))


def page(request: HttpRequest, template: str, context: Context | None = None, status: int = 200) -> HttpResponse:
    return HttpResponse(render(template, context or {}, request), status=status)


def from_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers and "HX-History-Restore-Request" not in request.headers


def toast(message: str, tone: Tone = "success") -> HttpResponse:
    """Answers an htmx request with a passing message, and leaves its target as it is."""
    headers = {"HX-Retarget": "#toasts", "HX-Reswap": "innerHTML", "HX-Reselect": ".toast-note"}
    headers |= {"HX-Push-Url": "false", "HX-Replace-Url": "false"}
    return HttpResponse(render("parts/toast.html", {"message": message, "tone": tone}), headers=headers)


def redirect(request: HttpRequest, url: str, news: str = "") -> HttpResponse:
    """Goes to another page, from htmx or from a plain form, and shows `news` there as a toast."""
    response = HttpResponse(headers={"HX-Redirect": url}) if from_htmx(request) else HttpResponseRedirect(url)
    if news:
        shown = printable(news[:300]).encode().hex()
        response.set_signed_cookie(NEWS_COOKIE, shown, max_age=NEWS_SECONDS, httponly=True, samesite="Lax")
    return response


def waiting_news(request: HttpRequest) -> str:
    return bytes.fromhex(request.get_signed_cookie(NEWS_COOKIE, default="") or "").decode()
