"""qacct: reports on finished runs, one by one or summed up."""

import grp
import time
from collections.abc import Iterator
from contextlib import suppress

from gridweb.commands.arguments import JSON, Arguments, Flag, usage
from gridweb.commands.call import Call
from gridweb.commands.formats import as_json
from gridweb.commands.qacct.record import record_lines
from gridweb.language.errors import Invalid, NotFound
from gridweb.language.option_values import parse_integer, parse_moment, parse_resources
from gridweb.language.ranges import parse_ranges, ranges_text
from gridweb.language.typed import convert
from gridweb.services import accounting, listing, queues
from gridweb.services.accounting import Dimension, RecordFilter, Total
from gridweb.summaries.sources import MEASURED

FLAGS = (
    Flag("-A", "[account]", "by account, or only this one"),
    Flag("-ar", "[id]", "by advance reservation, or only this one"),
    Flag("-b", "date_time", "only runs that started at [[CC]YY]MMDDhhmm[.SS] or later"),
    Flag("-d", "days", "only runs of this many days: the last, or from -b, or up to -e"),
    Flag("-D", "[department]", "by department, or only this one"),
    Flag("-e", "date_time", "only runs that started then or earlier"),
    Flag("-E", "", "-b, -d and -e go by a run's end"),
    Flag("-g", "[group]", "by Unix group, or only this one"),
    Flag("-h", "[host]", "by host, or only this one"),
    Flag("-j", "[job]", "each run of the jobs with this id, name or pattern, or of all"),
    Flag("-l", "name[=value]...", "only runs in queues that offer these resources"),
    Flag("-m", "", "with -j, leave out the tasks of parallel jobs"),
    Flag("-o", "[owner]", "by owner, or only this one"),
    Flag("-u", "[owner]", "the same as -o"),
    Flag("-pe", "[pe]", "by parallel environment, or only this one"),
    Flag("-P", "[project]", "by project, or only this one"),
    Flag("-q", "[queue]", "by queue, or only these: a name, queue@host, queue@@group or a pattern"),
    Flag("-slots", "[slots]", "by number of slots, or only this one"),
    Flag("-t", "n[-m[:s]]", "with -j, only these tasks"),
    Flag("-why", "", "with -j, add why each run ended"),
    JSON,
)
USAGE = usage("qacct [options]", FLAGS)

DIMENSIONS: dict[str, Dimension] = {
    "-h": "host",
    "-q": "queue",
    "-g": "group",
    "-o": "owner",
    "-u": "owner",
    "-P": "project",
    "-D": "department",
    "-A": "account",
    "-pe": "pe",
    "-slots": "slots",
    "-ar": "advance_reservation",
}
TITLES = {"queue": "CLUSTER QUEUE", "advance_reservation": "AR   "}
SUMS = {"WALLCLOCK": 13, "UTIME": 13, "STIME": 13, "CPU": 13, "MEMORY": 18, "IO": 18, "IOW": 18}  # with widths
DAY = 86400


def run(call: Call) -> None:
    arguments = Arguments(call.sent.argv, FLAGS)
    given = dict(arguments.given)
    if ("-t" in given and not given.get("-j")) or ("-why" in given and "-j" not in given):
        raise Invalid(f"error: {'-t' if '-t' in given else '-why'} option requires -j option with an argument")
    try:
        wanted = _filter(call, given)
    except Invalid as error:
        raise Invalid(f"error: {error.message}") from None
    if "-j" in given:
        _show_records(call, given, wanted)
    if not given.get("-j") and not {"-j", "-json"} <= given.keys():
        by = [*["host"] * ("@" in given.get("-q", "")), *(name for flag, name in DIMENSIONS.items() if flag in given)]
        _show_totals(
            call, wanted, [name for name in dict.fromkeys(DIMENSIONS.values()) if name in by], "-json" in given
        )


def _filter(call: Call, given: dict[str, str]) -> RecordFilter:
    fields: dict[str, object] = {name: given[flag] for flag, name in DIMENSIONS.items() if given.get(flag)}
    fields |= {"job": given.get("-j") or None, "tasks": given.get("-t")} | _period(call, given)
    with suppress(KeyError, Invalid):  # a group may be given by its number
        fields["group"] = grp.getgrgid(parse_integer(given["-g"], 0, 2**31 - 1)).gr_name
    queue, _, host = given.get("-q", "").partition("@")
    allowed = [queues.offering(parse_resources(given["-l"]))] if "-l" in given else []
    if host.startswith("@"):
        allowed.append(listing.instances_named([given["-q"]]))
    elif host:
        fields["host"] = host
    fields["queue"] = queue or None
    if allowed:
        fields["instances"] = sorted(set.intersection(*allowed)) or ["none"]
    return convert(fields, RecordFilter, from_text=True)


def _period(call: Call, given: dict[str, str]) -> dict[str, float | None]:
    begin, end = (_moment(call, flag, given[flag]) if flag in given else None for flag in ("-b", "-e"))
    if "-d" in given:
        if begin is not None and end is not None:
            raise Invalid("-d cannot go with both -b and -e")
        if not given["-d"].isdecimal():
            raise Invalid(f"-d {given['-d']}: give a number of days")
        span = parse_integer(given["-d"], 0, 100_000) * DAY
        begin, end = (max((end or time.time()) - span, 0), end) if begin is None else (begin, begin + span)
    event = "ended" if "-E" in given else "started"
    return {f"{event}_after": begin, f"{event}_before": end}


def _moment(call: Call, flag: str, text: str) -> float:
    try:
        return parse_moment(text, call.zone)
    except Invalid as error:
        raise Invalid(f"{flag} {text}: {error.message}") from None


def _show_records(call: Call, given: dict[str, str], wanted: RecordFilter) -> None:
    records = sorted(accounting.records(wanted), key=lambda record: record.run.ended_at or 0)
    if wanted.job and not records:
        if wanted.tasks:
            tasks = ranges_text(parse_ranges(wanted.tasks))
            raise NotFound(f"error: Job-array tasks {wanted.job}.{tasks} not found")
        raise NotFound(f"error: job {'id' if wanted.job.isdigit() else 'name'} {wanted.job} not found")
    itemised = (each for record in records for each in accounting.itemised(record))
    records = [record for record in itemised if not (record.is_pe_task and "-m" in given)]
    if "-json" in given:
        call.say(as_json(list(map(accounting.describe_record, records))))
    else:
        call.stdout += ("\n".join(record_lines(record, call.zone, "-why" in given)) for record in records)


def _show_totals(call: Call, wanted: RecordFilter, by: list[Dimension], as_data: bool) -> None:
    totals = [total for total in accounting.totals(wanted, by) if total.runs]
    call.stdout += [as_json(totals)] if as_data else _table(totals, by)


def _table(totals: list[Total], by: list[Dimension]) -> Iterator[str]:
    titles = {name: TITLES.get(name, name.upper()) for name in by}
    widths = {name: max([len(titles[name]), *(len(str(total.of[name])) for total in totals)]) for name in by}
    title = " ".join([*(titles[name].ljust(widths[name]) for name in by), *map(str.rjust, SUMS, SUMS.values())])
    yield from ["Total System Usage"] * (not by)
    yield from (title, "=" * len(title))
    for total in totals:
        keys = (f"{total.of[name]:{widths[name]}}" for name in by)
        sums = f"{total.wallclock:.0f}", *(f"{getattr(total, name):.3f}" for name in MEASURED)
        yield " ".join([*keys, *map(str.rjust, sums, SUMS.values())])
