"""Just enough HTTP/1.1 for the agent's two ends, on asyncio streams."""

import asyncio
import json
from collections.abc import Mapping
from typing import NamedTuple

JSON = "application/json"
API_HEADERS = "x-offset", "x-size"
# What a broken, silent or garbled connection raises.
BROKEN = OSError, EOFError, ValueError, asyncio.LimitOverrunError


class Head(NamedTuple):
    words: list[str]  # of the first line
    headers: dict[str, str]  # by lower-case name

    def closes(self) -> bool:
        return "HTTP/1.0" in self.words or self.headers.get("connection", "").lower() == "close"


class Reply(NamedTuple):
    status: int
    body: bytes
    content_type: str = JSON
    extra: tuple[tuple[str, str], ...] = ()  # the API's own headers

    def complaint(self) -> str:
        try:
            return str(json.loads(self.body)["error"]["message"])
        except (ValueError, KeyError, TypeError):
            return f"HTTP status {self.status}"


def error_reply(status: int, code: str, message: str) -> Reply:
    return Reply(status, json.dumps({"error": {"code": code, "message": message, "field": None}}).encode())


def message(first_line: str, headers: Mapping[str, str], body: bytes) -> bytes:
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{first_line}\r\n{fields}Content-Length: {len(body)}\r\n\r\n".encode("latin-1") + body


async def read_head(reader: asyncio.StreamReader) -> Head:
    first, *rows = (await reader.readuntil(b"\r\n\r\n"))[:-4].decode("latin-1").split("\r\n")
    fields = (row.partition(":") for row in rows)
    return Head(first.split(" "), {name.lower(): value.strip() for name, _, value in fields})


async def read_reply(reader: asyncio.StreamReader) -> tuple[Head, Reply]:
    head = await read_head(reader)
    _, status, *_ = head.words
    if "content-length" in head.headers:
        body = await reader.readexactly(int(head.headers["content-length"]))
    elif head.headers.get("transfer-encoding") == "chunked":
        body = await _read_chunks(reader)
    else:
        body = await reader.read() if head.closes() else b""
    extra = tuple((name, head.headers[name]) for name in API_HEADERS if name in head.headers)
    return head, Reply(int(status), body, head.headers.get("content-type", JSON), extra)


async def _read_chunks(reader: asyncio.StreamReader) -> bytes:
    chunks = []
    while size := int((await reader.readuntil(b"\r\n")).partition(b";")[0], 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    while await reader.readuntil(b"\r\n") != b"\r\n":
        pass
    return b"".join(chunks)
