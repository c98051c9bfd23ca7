"""Users, the lists and projects that group them, and who may administer."""

from gridweb.cluster import models
from gridweb.cluster.description import Field, Kind, kept
from gridweb.language.configuration import types
from gridweb.language.configuration.lists import Several
from gridweb.language.configuration.types import Choice, Integer, Maybe, Name

LISTS = Several(Name("access-lists"))
USERS = Field("user_lists", LISTS, "NONE", "If set, only members of these access lists are admitted.")
BARRED_USERS = Field("xuser_lists", LISTS, "NONE", "Members of these access lists are kept out.")
PROJECTS = Field("projects", Several(Name("projects")), "NONE", "If set, only jobs of these projects are admitted.")
BARRED_PROJECTS = Field("xprojects", Several(Name("projects")), "NONE", "Jobs of these projects are kept out.")
OTICKET = Field("oticket", Integer(), "0", "Override tickets.")
FSHARE = Field("fshare", Integer(), "0", "Functional shares.")

ACCESS_LIST = Kind(
    "access-lists",
    "access list",
    models.AccessList,
    "A named set of users, to grant access to or to serve as a department.",
    fields=(
        Field("type", Several(Choice(("ACL", "DEPT"))), "ACL", "Whether it is an access list, a department or both."),
        FSHARE,
        OTICKET,
        Field("entries", Several(types.MEMBER, ","), "NONE", "Users, and Unix groups written with a leading @."),
    ),
)

PROJECT = Kind(
    "projects",
    "project",
    models.Project,
    "What a job's use is booked to, with -P.",
    fields=(
        OTICKET,
        FSHARE,
        Field("acl", LISTS, "NONE", "If set, only members of these access lists may submit to it."),
        Field("xacl", LISTS, "NONE", "Members of these access lists may not submit to it."),
    ),
)

USER = Kind(
    "users",
    "user",
    models.User,
    "One user's own settings.",
    name_type=types.USER,
    fields=(
        OTICKET,
        FSHARE,
        kept("delete_time", Integer(), "0", "When the entry lapses, in seconds since 1970; 0 is never."),
        Field("default_project", Maybe(Name("projects")), "NONE", "The project of jobs that name none."),
    ),
)

MANAGER = Kind("managers", "manager", models.Manager, "May change everything.", name_type=types.USER)
OPERATOR = Kind(
    "operators",
    "operator",
    models.Operator,
    "May control all jobs and queues, and edit access lists.",
    name_type=types.USER,
)
