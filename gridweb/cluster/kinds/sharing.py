"""How a busy cluster is shared out."""

from gridweb.cluster import models
from gridweb.cluster.description import Field, Kind
from gridweb.language.configuration.lists import Pairs, Several
from gridweb.language.configuration.quotas import Rules
from gridweb.language.configuration.share_tree import NodePath
from gridweb.language.configuration.types import USER, Flag, Integer, Maybe

QUOTA_SET = Kind(
    "quota-sets",
    "resource quota set",
    models.QuotaSet,
    "Limits on what users, projects, queues and hosts may hold at once.",
    fields=(
        Field("description", Maybe(), "NONE", "What the set is for."),
        Field("enabled", Flag(), "FALSE", "Whether the set applies."),
        Field("limit", Rules(), "to slots=0", "Its rules, like users {*} to slots=8. The first that matches applies."),
    ),
)

SHARE_TREE = Kind(
    "share-tree",
    "share tree",
    models.ShareTree,
    "The long-term shares of users and projects. Without nodes there is no tree.",
    name_key=None,
    permanent="share-tree",
    single=True,
    fields=(
        Field("root", USER, "Root", "The name of the root node."),
        Field("nodes", Pairs(NodePath(), Integer()), "NONE", "Shares by path, like /=1,/wing=70,/wing/ann=10."),
        Field("project_nodes", Several(NodePath()), "NONE", "The paths of the nodes that are marked as projects."),
    ),
)
