"""Every kind of configuration object, each described once."""

from gridweb.cluster.kinds.hosts import ADMIN_HOST, COMPLEX, HOST, HOST_GROUP, SUBMIT_HOST
from gridweb.cluster.kinds.people import ACCESS_LIST, MANAGER, OPERATOR, PROJECT, USER
from gridweb.cluster.kinds.queues import CALENDAR, CHECKPOINT, PE, QUEUE
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION, SCHEDULER
from gridweb.cluster.kinds.sharing import QUOTA_SET, SHARE_TREE

KINDS = {
    kind.key: kind
    for kind in (
        QUEUE,
        HOST,
        ADMIN_HOST,
        SUBMIT_HOST,
        HOST_GROUP,
        COMPLEX,
        PE,
        ACCESS_LIST,
        PROJECT,
        USER,
        MANAGER,
        OPERATOR,
        GLOBAL,
        HOST_CONFIGURATION,
        SCHEDULER,
        CALENDAR,
        CHECKPOINT,
        QUOTA_SET,
        SHARE_TREE,
    )
}
