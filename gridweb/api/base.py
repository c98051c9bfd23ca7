"""What all endpoints share: who calls, typed JSON in and out, and one shape for errors."""

import json
import logging
from typing import Any, Generic, TypeVar, get_origin, get_type_hints

import msgspec
from django.http import HttpRequest, HttpResponse
from django.views import View
from rest_framework.exceptions import APIException, MethodNotAllowed
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from gridweb.accounts.caller import Caller
from gridweb.database.fullness import disk_full
from gridweb.language.errors import STATUSES, Invalid, Refusal
from gridweb.language.typed import convert
from gridweb.services.identity import identify_user
from gridweb_agent.wire import Wire, encode

Item = TypeVar("Item")

log = logging.getLogger(__name__)


class Problem(msgspec.Struct):
    code: str
    message: str
    field: str | None = None


class ErrorReply(msgspec.Struct):
    error: Problem


class Page(msgspec.Struct, Generic[Item]):
    results: list[Item]
    next: int | None  # the `cursor` for the next page


def reply(content: object, status: int = 200) -> HttpResponse:
    """Only an agent reads `Infinity`, which is no JSON."""
    return HttpResponse(encode(content, may_be_infinite=isinstance(content, Wire)), "application/json", status)


def problem(status: int, code: str, message: str, field: str | None = None) -> HttpResponse:
    response = reply(ErrorReply(Problem(code, message, field)), status)
    if status == STATUSES["unauthenticated"]:
        response["WWW-Authenticate"] = "Bearer"
    return response


def page(results: list[Item], last_id: int | None, limit: int) -> HttpResponse:
    return reply(Page(results, last_id if len(results) == limit else None))


def json_body(request: Request) -> Any:
    try:
        return json.loads(request.body or "{}")
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the body is not JSON: {error}") from None


def body(request: Request, kind: type[Item]) -> Item:
    return convert(json_body(request), kind)


def query(request: Request, kind: type[Item]) -> Item:
    """The query string as a struct. A list may be repeated, or given with commas."""
    hints = get_type_hints(kind)
    given = {
        name: ",".join(values).split(",") if get_origin(hints.get(name)) is list else values[-1]
        for name, values in request.query_params.lists()
    }
    return convert(given, kind, from_text=True)


class OpenEndpoint(APIView):
    """Needs no credential."""

    authentication_classes = permission_classes = parser_classes = ()
    renderer_classes = (JSONRenderer,)
    metadata_class = None

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """Without the framework's negotiation, versions, permissions and throttles, of which these have none."""
        self.request = Request(request)
        vars(self.request).update(method=request.method, META=request.META)  # or each use would first miss
        try:
            self.perform_authentication(self.request)
            return View.dispatch(self, self.request, *args, **kwargs)
        except Exception as error:
            return self.handle_exception(error)

    def perform_authentication(self, request: Request) -> None:
        """Anyone may call."""

    def http_method_not_allowed(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        response = self.handle_exception(MethodNotAllowed(str(request.method)))
        response["Allow"] = ", ".join(self.allowed_methods)
        return response

    def handle_exception(self, exc: Exception) -> Any:
        if refusal := exc if isinstance(exc, Refusal) else disk_full(exc):
            return problem(STATUSES[refusal.code], refusal.code, refusal.message, refusal.field)
        if isinstance(exc, APIException):
            return problem(exc.status_code, exc.default_code, str(exc.detail))
        log.error("%s %s failed", self.request.method, self.request.path, exc_info=exc)
        return problem(500, "internal", "the server failed; its log has the details")


class Endpoint(OpenEndpoint):
    """For users. A service checks what the caller may do."""

    caller: Caller

    def perform_authentication(self, request: Request) -> None:
        self.caller = identify_user(request._request)


def no_such_endpoint(request: HttpRequest) -> HttpResponse:
    return problem(404, "not_found", f"there is no endpoint {request.path}; see /api/v1/docs")
