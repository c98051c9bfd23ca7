"""A job's output: in pieces for the page that follows it, or whole as a download."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.views.decorators.http import require_GET
from msgspec import Meta

from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Visit
from gridweb.language.errors import Refusal
from gridweb.services.jobs import TaskId
from gridweb.services.output import Stream, read_output

PIECE = 128 * 2**10
BYTES = "application/octet-stream"


class OutputQuery(msgspec.Struct, forbid_unknown_fields=True):
    task: TaskId | None = None
    offset: Annotated[int, Meta(ge=-PIECE, le=2**62)] = -PIECE
    length: Annotated[int, Meta(ge=0, le=PIECE)] = PIECE


@require_GET
def piece(request: Visit, job_id: int, stream: Stream) -> HttpResponse:
    wanted = asked(request.GET, OutputQuery)
    try:
        read = read_output(request.caller, job_id, stream, wanted.task, wanted.offset, wanted.length)
    except Refusal as refusal:  # shown in place of the output, until the next try
        return JsonResponse({"problem": refusal.message})
    return HttpResponse(read.data, BYTES, headers={"X-Offset": read.offset, "X-Size": read.size})


@require_GET
def download(request: Visit, job_id: int, stream: Stream) -> StreamingHttpResponse:
    """As much as there was when it began. If the host then falls silent, the browser sees that bytes are missing."""
    task = asked(request.GET, OutputQuery).task
    first = read_output(request.caller, job_id, stream, task)

    def pieces() -> Iterator[bytes]:
        data, sent = first.data, 0
        while data:
            yield data
            sent += len(data)
            left = first.size - sent
            data = read_output(request.caller, job_id, stream, task, sent, left).data if left else b""

    name = ".".join(map(str, filter(None, (f"job-{job_id}", task, stream))))
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": first.size}
    return StreamingHttpResponse(pieces(), BYTES, headers=headers)
