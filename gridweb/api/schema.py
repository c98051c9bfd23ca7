"""The OpenAPI document, from the same structs that the endpoints parse and send."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import msgspec
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from gridweb.api.base import ErrorReply
from gridweb.language.errors import Invalid

View = TypeVar("View", bound=Callable[..., Any])
JSON = "application/json"

_components: dict[str, Any] = {}


def schema_of(kind: Any) -> dict[str, Any]:
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    for name, component in components.items():
        if _components.setdefault(name, component) != component:
            raise TypeError(f"two types in the API are called {name}: rename one")
    return schema


def documented(
    name: str, returns: Any = None, takes: Any = None, query: Any = None, status: int = 200, idempotent: bool = False
) -> Callable[[View], View]:
    """Describes an operation by types, or by ready JSON schemas. The view's docstring is its description."""

    def schema(kind: Any) -> dict[str, Any]:
        return kind if isinstance(kind, dict) else schema_of(kind)

    parameters = _query_parameters(query) if query else []
    if idempotent:
        text = "Any text of your choosing. A repeat of the request with the same key makes no more jobs."
        parameters.append(OpenApiParameter("Idempotency-Key", str, OpenApiParameter.HEADER, description=text))
    responses: dict[Any, Any] = {status: None, ("default", JSON): schema_of(ErrorReply)}
    if returns is not None:
        del responses[status]
        responses[status, "application/octet-stream" if returns is bytes else JSON] = schema(returns)
        if "dry_run" in getattr(query, "__struct_fields__", ()):  # which creates nothing
            responses[200, JSON] = schema(returns)
    request = {JSON: schema(takes)} if takes else None
    describe = extend_schema(operation_id=name, request=request, responses=responses, parameters=parameters)
    return describe if query else lambda view: describe(_taking_no_query(view))


def _taking_no_query(view: View) -> View:
    @wraps(view)
    def checked(self: Any, request: Request, *args: Any, **kwargs: Any) -> Any:
        for name in request.query_params:
            raise Invalid(f'this request takes no query parameter, so not "{name}"', name)
        return view(self, request, *args, **kwargs)

    return cast(View, checked)


def _query_parameters(kind: Any) -> list[OpenApiParameter]:
    fields = msgspec.json.schema_components([kind])[1][kind.__name__]["properties"]
    return [OpenApiParameter(name, field, description=field.pop("description", "")) for name, field in fields.items()]


def add_components(result: dict[str, Any], **_: object) -> dict[str, Any]:
    """drf-spectacular's last step."""
    result["components"] = {"schemas": _components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    result["security"] = [{"token": []}]
    return result
