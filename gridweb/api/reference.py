"""The OpenAPI document, from the same structs that the endpoints parse and send, and the page that shows it."""

import threading
from functools import cache
from typing import Any

import msgspec
from drf_spectacular.utils import OpenApiParameter, extend_schema
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from gridweb.accounts.content_policy import WITH_INLINE_STYLES
from gridweb.api.base import ErrorReply
from gridweb.api.schema import OPERATIONS, Operation
from gridweb_agent.wire import COMMANDS_PATH

JSON = "application/json"

_components: dict[str, Any] = {}


def _schema_of(kind: Any) -> dict[str, Any]:
    if isinstance(kind, dict):
        return kind
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    for name, component in components.items():
        if _components.setdefault(name, component) != component:
            raise TypeError(f"two types in the API are called {name}: rename one")
    return schema


def _extension(operation: Operation) -> Any:
    name, returns, takes, query, status, idempotent = operation
    parameters = _query_parameters(query) if query else []
    if idempotent:
        text = "Any text of your choosing. A repeat of the request with the same key makes no more jobs."
        parameters.append(OpenApiParameter("Idempotency-Key", str, OpenApiParameter.HEADER, description=text))
    responses: dict[Any, Any] = {status: None, ("default", JSON): _schema_of(ErrorReply)}
    if returns is not None:
        del responses[status]
        responses[status, "application/octet-stream" if returns is bytes else JSON] = _schema_of(returns)
        if "dry_run" in getattr(query, "__struct_fields__", ()):  # which creates nothing
            responses[200, JSON] = _schema_of(returns)
    request = {JSON: _schema_of(takes)} if takes else None
    return extend_schema(operation_id=name, request=request, responses=responses, parameters=parameters)


def _query_parameters(kind: Any) -> list[OpenApiParameter]:
    fields = msgspec.json.schema_components([kind])[1][kind.__name__]["properties"]
    return [OpenApiParameter(name, field, description=field.pop("description", "")) for name, field in fields.items()]


_describing = threading.Lock()


@cache
def _describe_views() -> None:
    for view, operation in OPERATIONS.items():
        _extension(operation)(view)


def public_endpoints(endpoints: list[tuple[str, str, str, Any]]) -> list[tuple[str, str, str, Any]]:
    """drf-spectacular's first step."""
    with _describing:
        _describe_views()
    return [endpoint for endpoint in endpoints if not endpoint[0].startswith(COMMANDS_PATH)]


def add_components(result: dict[str, Any], **_: object) -> dict[str, Any]:
    """drf-spectacular's last step."""
    result["components"] = {"schemas": _components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    result["security"] = [{"token": []}]
    return result


class Reference(SpectacularSwaggerSplitView):
    """It shares the dashboard's origin, so it has the dashboard's policy."""

    def finalize_response(self, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(*args, **kwargs)
        response["Content-Security-Policy"] = WITH_INLINE_STYLES
        return response


document = SpectacularJSONAPIView.as_view()
page = Reference.as_view(url_name="api-schema")
