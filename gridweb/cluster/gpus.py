"""The GPUs that a host's agent has found, offered as a resource map unless an admin has had a say."""

from collections.abc import Sequence

import msgspec
from django.db import transaction

from gridweb.cluster.changes import new_draft, plan, save
from gridweb.cluster.current import current
from gridweb.cluster.differences import Edit
from gridweb.cluster.kinds.hosts import COMPLEX, HOST
from gridweb.cluster.models import ChangedObject
from gridweb.cluster.resolved import Configuration
from gridweb.cluster.setup import SERVER

GPU = "gpu"


@transaction.atomic(savepoint=False)
def offer_gpus(host: str, ids: Sequence[str]) -> None:
    configuration = current()
    own = configuration.cluster.hosts.get(host)
    if not own or own.offer.ids.get(GPU, ()) == tuple(ids) or not _left_to_server(configuration, host):
        return
    draft = new_draft()
    draft.add(COMPLEX, GPU, type="RSMAP", consumable="HOST")
    values = draft.objects[HOST][host].values
    offered = values["complex_values"] | {GPU: f"{len(ids)}({' '.join(ids)})" if ids else 0}
    draft.put(HOST, host, HOST.updated(values, {"complex_values": offered}))
    save(plan(draft), SERVER)


def _left_to_server(configuration: Configuration, host: str) -> bool:
    cluster, attribute = configuration.cluster, configuration.attributes.get(GPU)
    if attribute and (attribute.name, attribute.type) != (GPU, "RSMAP"):
        return False
    above = [cluster.global_host.offer, *(instance.offer for instance in cluster.instances if instance.host == host)]
    if any(GPU in offer.ids for offer in above):
        return False
    who = _last_set_by(host)
    return who == SERVER if who else GPU not in cluster.hosts[host].offer.ids


def _last_set_by(host: str) -> str | None:
    """Who last gave the host a value, or took it away, since it was added."""
    history = ChangedObject.objects.filter(kind=HOST.key, name=host).order_by("-id")
    for action, edits, who in history.values_list("action", "edits", "change__who"):
        if action != "modified":
            break
        if any(edit.path == ["complex_values", GPU] for edit in msgspec.json.decode(edits, type=list[Edit])):
            return str(who)
    return None
