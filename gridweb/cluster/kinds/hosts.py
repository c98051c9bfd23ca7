"""Hosts, their groups, and the resources that they can offer."""

from typing import get_args

from gridweb.cluster import models
from gridweb.cluster.description import Field, Kind, section
from gridweb.cluster.kinds.people import BARRED_PROJECTS, BARRED_USERS, PROJECTS, USERS
from gridweb.language.configuration.lists import Capacities, Pairs, Several
from gridweb.language.configuration.types import (
    Choice,
    GroupName,
    HostName,
    HostOrGroup,
    Maybe,
    Name,
    Real,
    Word,
)
from gridweb.language.values import Relation, ValueType

HOST = Kind(
    "hosts",
    "execution host",
    models.Host,
    "A host that runs jobs. The one named global stands for the whole cluster.",
    name_key="hostname",
    name_type=HostName(),
    permanent="global",
    fields=(
        Field("load_scaling", Pairs(of=Real()), "NONE", "Factors for the load values that the host reports."),
        Field("complex_values", Capacities(), "NONE", "The resources that the host offers."),
        *section("Access", USERS, BARRED_USERS, PROJECTS, BARRED_PROJECTS),
        *section(
            "Accounting",
            Field("usage_scaling", Pairs(Name(), Real()), "NONE", "Factors for the cpu, mem and io of jobs."),
            Field("report_variables", Several(Name("complexes"), ","), "NONE", "Values for the reporting file."),
        ),
    ),
)

ADMIN_HOST = Kind(
    "admin-hosts",
    "administrative host",
    models.AdminHost,
    "A host whose agent may vouch for managers and operators.",
    name_type=HostName(),
)

SUBMIT_HOST = Kind(
    "submit-hosts",
    "submit host",
    models.SubmitHost,
    "A host meant for submitting jobs. Every host that has joined may submit, listed or not.",
    name_type=HostName(),
    effective=False,
)

HOST_GROUP = Kind(
    "host-groups",
    "host group",
    models.HostGroup,
    "A named set of hosts. Its name starts with @.",
    name_key="group_name",
    name_type=GroupName(),
    fields=(Field("hostlist", Several(HostOrGroup()), "NONE", "Its hosts, and other @groups."),),
)

COMPLEX = Kind(
    "complexes",
    "complex attribute",
    models.Complex,
    "A resource that hosts and queues can offer and jobs can ask for.",
    fields=(
        Field("shortcut", Maybe(Name()), "NONE", "A second, shorter name; without one, the name serves."),
        Field("type", Choice(get_args(ValueType)), "INT", "What its values are. An RSMAP hands out ids."),
        Field("relop", Choice(get_args(Relation)), "<=", "How a request must compare with the value offered."),
        Field("requestable", Choice(("YES", "NO", "FORCED")), "YES", "FORCED admits only jobs that ask for it."),
        Field("consumable", Choice(("NO", "YES", "JOB", "HOST")), "NO", "Booked for each slot (YES), job or host."),
        Field("default", Word(), "0", "What a job that does not ask for a consumable takes."),
        Field("urgency", Word(Real(signed=True)), "0", "What asking for it adds to a job's urgency."),
    ),
)
