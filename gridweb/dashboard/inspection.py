"""A look inside a running job. The page comes at once, and then asks for the inspection."""

import time
from itertools import groupby

from django.http import HttpResponse
from django.views.decorators.http import require_GET, require_POST

from gridweb.dashboard import wait_graph
from gridweb.dashboard.job_page import JobQuery
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context, Visit, page
from gridweb.diagnosis.report import Inspection, RankReport
from gridweb.diagnosis.text import MOST_MESSAGES, awaited
from gridweb.language.errors import Refusal
from gridweb.services import inspection

MOST_RANKS, MOST_PROCESSES = 256, 2000  # on the page
TONES = {"deadlock": "bad", "unknown": "warn", "waiting": "wait", "moving": "good", "no_ranks": "off"}


@require_GET
def inspection_page(request: Visit, job_id: int) -> HttpResponse:
    job, run = inspection.inspectable(request.caller, job_id, asked(request.GET, JobQuery).task)
    return page(request, "inspection/page.html", {"job": job, "run": run})


@require_POST
def result(request: Visit, job_id: int) -> HttpResponse:
    try:
        found = inspection.inspect(request.caller, job_id, asked(request.GET, JobQuery).task)
    except Refusal as refusal:
        return page(request, "inspection/result.html", {"refusal": refusal.message})
    return page(request, "inspection/result.html", _context(found))


def _context(found: Inspection) -> Context:
    worlds = [(world, list(ranks)) for world, ranks in groupby(found.ranks, lambda rank: rank.world)]
    drawings = [
        (world + 1, wait_graph.drawing(ranks, [each for each in found.findings if each.world == world]))
        for world, ranks in worlds
    ]
    named = {
        (finding.world, rank) for finding in found.findings if finding.kind != "unreadable" for rank in finding.ranks
    }
    chosen = sorted(found.ranks, key=lambda rank: ((rank.world, rank.rank) not in named, not rank.waits_for))
    each_host = max(10, MOST_PROCESSES // len(found.hosts))
    return {
        "found": found,
        "at": time.time(),
        "tone": TONES[found.verdict],
        "several_worlds": len(worlds) > 1,
        "drawings": [(world, drawing) for world, drawing in drawings if drawing],
        "ranks": list(map(_row, sorted(chosen[:MOST_RANKS], key=lambda rank: (rank.world, rank.rank)))),
        "hosts": [(host, host.processes[:each_host], len(host.processes[each_host:])) for host in found.hosts],
    }


def _row(rank: RankReport) -> Context:
    queues = (rank.queues.sends, rank.queues.receives, rank.queues.unexpected) if rank.queues else ()
    labels = "Pending sends", "Pending receives", "Unexpected messages"
    return {
        "report": rank,
        "tone": wait_graph.tone_of(rank),
        "awaited": awaited(rank),
        "queues": [
            (label, queue[:MOST_MESSAGES], len(queue[MOST_MESSAGES:]))
            for label, queue in zip(labels, queues, strict=False)
        ],
    }
