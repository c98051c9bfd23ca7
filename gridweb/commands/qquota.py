"""qquota: shows how much of each resource quota is in use."""

from collections.abc import Iterator

from gridweb.cluster.current import current
from gridweb.commands.arguments import JSON, XML, Arguments, Flag, usage
from gridweb.commands.call import Call
from gridweb.commands.entries import check_users
from gridweb.commands.formats import as_json, one_line, value_text
from gridweb.commands.markup import DECLARATION, escape
from gridweb.scheduler.model import filter_text
from gridweb.services.quotas import QuotaFilter, QuotaInfo, quotas

FLAGS = (
    Flag("-h", "host,@group", "only the quotas that apply on these hosts"),
    Flag("-l", "name,name", "only the limits on these resources"),
    Flag("-P", "project,project", "only the quotas that apply to these projects"),
    Flag("-pe", "pe,pe", "only the quotas that apply to these parallel environments"),
    Flag("-q", "queue,queue", "only the quotas that apply in these cluster queues"),
    Flag("-u", "user,user", "the quotas of these users, not your own; '*' for all"),
    XML,
    JSON,
)
USAGE = usage("qquota [options]", FLAGS, "Names may be patterns. A quota of which nothing is in use is left out.")


def run(call: Call) -> None:
    arguments = Arguments(call.sent.argv, FLAGS)
    arguments.refuse_together("-xml", "-json")
    users = check_users(arguments.entries("-u"), call.caller.name) or [call.caller.name]
    projects, pes, queues, hosts, resources = map(arguments.entries, ("-P", "-pe", "-q", "-h", "-l"))
    found = quotas(QuotaFilter(users, projects, pes, queues, hosts, resources))
    if "-json" in arguments:
        call.say(as_json(found))
    elif "-xml" in arguments:
        call.stdout += DECLARATION, "<qquota_result>", *(line for each in found for line in _xml(each))
        call.say("</qquota_result>")
    elif found:
        call.stdout += f"resource quota rule {'limit':20} filter", "-" * 80, *map(_line, found)


def _amounts(quota: QuotaInfo) -> tuple[str, str]:
    """What is used, which is empty if nothing can be; and the limit."""
    if quota.used is None:
        return "", quota.limit
    attribute = current().attributes[quota.resource]
    return value_text(attribute, quota.used), value_text(
        attribute, quota.limit if quota.allowed is None else quota.allowed
    )


def _line(quota: QuotaInfo) -> str:
    limit = f"{quota.resource}={'/'.join(filter(None, _amounts(quota)))}"
    return one_line(f"{quota.rule:18} {limit:20} {filter_text(quota.filters) or '-'}")


def _xml(quota: QuotaInfo) -> Iterator[str]:
    yield f" <qquota_rule name='{escape(quota.rule)}'>"
    for kind, scope in quota.filters.items():
        for entry in scope.strip("{}").split(","):
            tag = "x" * entry.startswith("!") + kind
            yield f"   <{tag}>{escape(entry.removeprefix('!'))}</{tag}>"
    used, limit = map(escape, _amounts(quota))
    value = used and f" value='{used}'"
    yield f"   <limit resource='{escape(quota.resource)}' limit='{limit}'{value}/>"
    yield " </qquota_rule>"
