"""What each endpoint parses and sends. `reference` makes the OpenAPI document of it, if that is ever asked for."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

from rest_framework.request import Request

from gridweb.language.errors import Invalid

View = TypeVar("View", bound=Callable[..., Any])


class Operation(NamedTuple):
    name: str
    returns: Any
    takes: Any
    query: Any
    status: int
    idempotent: bool


OPERATIONS: dict[Callable[..., Any], Operation] = {}  # by view


def documented(
    name: str, returns: Any = None, takes: Any = None, query: Any = None, status: int = 200, idempotent: bool = False
) -> Callable[[View], View]:
    """Describes an operation by types, or by ready JSON schemas. The view's docstring is its description."""

    def register(view: View) -> View:
        view = view if query else _taking_no_query(view)
        OPERATIONS[view] = Operation(name, returns, takes, query, status, idempotent)
        return view

    return register


def _taking_no_query(view: View) -> View:
    @wraps(view)
    def checked(self: Any, request: Request, *args: Any, **kwargs: Any) -> Any:
        for name in request.query_params if request.META.get("QUERY_STRING") else ():
            raise Invalid(f'this request takes no query parameter, so not "{name}"', name)
        return view(self, request, *args, **kwargs)

    return cast(View, checked)
