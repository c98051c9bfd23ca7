"""Routes each connection: websockets to Channels, static files to ServeStatic, and the rest to Django."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import drf_spectacular_sidecar
from django.conf import settings
from django.core.handlers.exception import convert_exception_to_response
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpRequest, HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.urls import resolve
from servestatic import ServeStaticASGI

from gridweb.accounts.address import address
from gridweb.api.operations import MONITORS
from gridweb.dashboard import routing
from gridweb.server.bridge import Bridge, Receive, Scope, Send
from gridweb_agent.wire import PING_PATH

EMPTY = [(b"Content-Length", b"0")]

_route = lru_cache(maxsize=32)(resolve)


def _call_view(request: HttpRequest) -> HttpResponseBase:
    view, args, kwargs = _route(request.path_info)
    response: HttpResponseBase = view(request, *args, **kwargs)
    return response.render() if isinstance(response, SimpleTemplateResponse) else response


async def _pong(scope: Scope, receive: Receive, send: Send) -> None:
    """Every agent asks every few seconds, so this takes no thread."""
    await send({"type": "http.response.start", "status": 200 if address.is_serving else 503, "headers": EMPTY})
    await send({"type": "http.response.body"})


def build_application() -> Any:
    bare: Any = convert_exception_to_response(_call_view)  # with no middleware
    # Each has its own threads, so that a crowd at one door does not hold up the others.
    agents, scripts = Bridge(bare, "agents", 2), Bridge(bare, "api", 8)
    pages = Bridge(WSGIHandler().get_response, "pages", 8)
    static = ServeStaticASGI(pages, max_age=60)
    for directory in *settings.STATICFILES_DIRS, Path(drf_spectacular_sidecar.__file__).with_name("static"):
        static.add_files(directory, settings.STATIC_URL)

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        door: Any = static
        if scope["type"] == "websocket":
            door = routing.application
        elif scope["path"] == PING_PATH:
            door = _pong
        elif scope["path"].startswith("/api/") or scope["path"][1:] in MONITORS:
            door = agents if scope["path"].startswith("/api/v1/agent/") else scripts
        await door(scope, receive, send)

    return application
