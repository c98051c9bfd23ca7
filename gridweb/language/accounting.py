"""The lines of Grid Engine's accounting file."""

import re
from itertools import pairwise
from typing import Annotated

import msgspec
from msgspec import Meta

from gridweb.language.errors import Invalid
from gridweb.language.ranges import MAX_TASK_ID
from gridweb.language.spec import LAST_TIME
from gridweb.language.validation import MAX_NAME, OPEN_END

Name = Annotated[str, Meta(min_length=1, max_length=255)]
LongName = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
Amount = Annotated[float, Meta(ge=-1e30, le=1e30)]
Moment = Annotated[float, Meta(ge=0, le=LAST_TIME * 1000)]
Code = Annotated[int, Meta(ge=-(2**31), le=2**32)]

NOTHING = "NONE"
RESCHEDULED = 24, 25  # values of `failed`


class Record(msgspec.Struct, array_like=True, gc=False):
    """A run, or a task of a parallel run. Later versions add fields, which are not read."""

    qname: Name
    hostname: Name
    group: Name
    owner: Name
    job_name: LongName
    job_number: Annotated[int, Meta(ge=1, lt=10**10)]
    account: LongName
    priority: Amount
    submission_time: Moment
    start_time: Moment  # 0 if it never started
    end_time: Moment
    failed: Code
    exit_status: Code
    ru_wallclock: Annotated[float, Meta(ge=0, le=2**32)]
    ru_utime: Amount
    ru_stime: Amount
    ru_maxrss: Amount
    ru_ixrss: Amount
    ru_ismrss: Amount
    ru_idrss: Amount
    ru_isrss: Amount
    ru_minflt: Amount
    ru_majflt: Amount
    ru_nswap: Amount
    ru_inblock: Amount
    ru_oublock: Amount
    ru_msgsnd: Amount
    ru_msgrcv: Amount
    ru_nsignals: Amount
    ru_nvcsw: Amount
    ru_nivcsw: Amount
    project: Name
    department: Name
    granted_pe: Name
    slots: Annotated[int, Meta(ge=0, le=OPEN_END)]
    task_number: Annotated[int, Meta(ge=0, le=MAX_TASK_ID)]  # 0 outside arrays
    cpu: Amount
    mem: Amount
    io: Amount
    category: str
    iow: Amount
    pe_taskid: Name
    maxvmem: Amount

    @property
    def is_pe_task(self) -> bool:
        return self.pe_taskid != NOTHING

    def usage(self) -> dict[str, float]:
        return {name: amount for name in USAGE if (amount := getattr(self, name))}


FIELDS = Record.__struct_fields__
USAGE = (*FIELDS[FIELDS.index("ru_utime") : FIELDS.index("project")], "cpu", "mem", "io", "iow", "maxvmem")
CATEGORY = FIELDS.index("category")
FIELDS_TODAY = len(FIELDS) + 2  # with those of advance reservations
PLACE = re.compile(r"`\$\[([0-9]+)\]`")


def is_accounting(line: str) -> bool:
    return line.count(":") >= len(FIELDS) // 2


def parse_record(line: str) -> Record:
    fields = line.split(":")
    if len(fields) < len(FIELDS) or "\0" in line:
        raise Invalid(f"it is no accounting record, which has {len(FIELDS)} or more fields apart by colons")
    if len(fields) > FIELDS_TODAY and "." not in fields[CATEGORY + 1]:  # as in -l h_rt=1:00:00
        last = CATEGORY + len(fields) - FIELDS_TODAY
        fields[CATEGORY : last + 1] = [":".join(fields[CATEGORY : last + 1])]
    if " :" in line or ": " in line:
        fields = [field.strip() for field in fields]
    try:
        record = msgspec.convert(fields, Record, strict=False)
    except msgspec.ValidationError as error:
        place = int(PLACE.findall(str(error))[-1])
        raise Invalid(f"its {FIELDS[place]} cannot be {fields[place][:80]!a}") from None
    if max(record.submission_time, record.start_time, record.end_time) > LAST_TIME:  # Univa counts milliseconds
        record.submission_time /= 1000
        record.start_time /= 1000
        record.end_time /= 1000
    return record


def requests_in(category: str) -> dict[str, str]:
    """The first argument of each option, by its flag. Flags after -soft have that word before them."""
    found, lead, words = {}, "", category.split()
    for word, following in pairwise(words):
        if word in ("-soft", "-hard"):
            lead = "-soft " * (word == "-soft")
        elif word.startswith("-"):
            found[lead * (word in ("-l", "-q")) + word] = following
    return found
