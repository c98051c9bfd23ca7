"""The names and numbers that the DRMAA 1.0 C binding fixes. drmaa.h is written from these."""

from enum import IntEnum

ANY_JOB, ALL_JOBS = "DRMAA_JOB_IDS_SESSION_ANY", "DRMAA_JOB_IDS_SESSION_ALL"
INDEX, HOME, WORKDIR = "$drmaa_incr_ph$", "$drmaa_hd_ph$", "$drmaa_wd_ph$"
ACTIVE, HELD = "drmaa_active", "drmaa_hold"
FOR_EVER = -1

SCALARS = (
    *("drmaa_remote_command", "drmaa_js_state", "drmaa_wd", "drmaa_job_category", "drmaa_native_specification"),
    *("drmaa_block_email", "drmaa_start_time", "drmaa_job_name", "drmaa_input_path", "drmaa_output_path"),
    *("drmaa_error_path", "drmaa_join_files", "drmaa_wct_hlimit", "drmaa_wct_slimit"),
)
VECTORS = "drmaa_v_argv", "drmaa_v_env", "drmaa_v_email"
UNSUPPORTED = {
    "drmaa_transfer_files": "Gridweb copies no files between hosts",
    "drmaa_deadline_time": "a job cannot be ended at a fixed time; limit its length with drmaa_wct_hlimit",
    "drmaa_duration_hlimit": "Gridweb limits wall-clock time; use drmaa_wct_hlimit",
    "drmaa_duration_slimit": "Gridweb limits wall-clock time; use drmaa_wct_slimit",
}


class Errno(IntEnum):
    SUCCESS = 0
    INTERNAL_ERROR = 1
    DRM_COMMUNICATION_FAILURE = 2
    AUTH_FAILURE = 3
    INVALID_ARGUMENT = 4
    NO_ACTIVE_SESSION = 5
    NO_MEMORY = 6
    INVALID_CONTACT_STRING = 7
    DEFAULT_CONTACT_STRING_ERROR = 8
    NO_DEFAULT_CONTACT_STRING_SELECTED = 9
    DRMS_INIT_FAILED = 10
    ALREADY_ACTIVE_SESSION = 11
    DRMS_EXIT_ERROR = 12
    INVALID_ATTRIBUTE_FORMAT = 13
    INVALID_ATTRIBUTE_VALUE = 14
    CONFLICTING_ATTRIBUTE_VALUES = 15
    TRY_LATER = 16
    DENIED_BY_DRM = 17
    INVALID_JOB = 18
    RESUME_INCONSISTENT_STATE = 19
    SUSPEND_INCONSISTENT_STATE = 20
    HOLD_INCONSISTENT_STATE = 21
    RELEASE_INCONSISTENT_STATE = 22
    EXIT_TIMEOUT = 23
    NO_RUSAGE = 24
    NO_MORE_ELEMENTS = 25


class Status(IntEnum):
    UNDETERMINED = 0x00
    QUEUED_ACTIVE = 0x10
    SYSTEM_ON_HOLD = 0x11
    USER_ON_HOLD = 0x12
    USER_SYSTEM_ON_HOLD = 0x13
    RUNNING = 0x20
    SYSTEM_SUSPENDED = 0x21
    USER_SUSPENDED = 0x22
    USER_SYSTEM_SUSPENDED = 0x23
    DONE = 0x30
    FAILED = 0x40


class Control(IntEnum):
    SUSPEND = 0
    RESUME = 1
    HOLD = 2
    RELEASE = 3
    TERMINATE = 4


class DrmaaError(Exception):
    def __init__(self, errno: Errno, message: str) -> None:
        super().__init__(message)
        self.errno = errno


def constants() -> dict[str, int | str]:
    """By their names in C."""
    named: dict[str, int | str] = {name.upper(): name for name in (*SCALARS, *VECTORS, *UNSUPPORTED)}
    for prefix, group in ("ERRNO", Errno), ("PS", Status), ("CONTROL", Control):
        named |= {f"DRMAA_{prefix}_{member.name}": member.value for member in group}
    for buffer in "ATTR", "CONTACT", "DRM_SYSTEM", "DRMAA_IMPL", "DRMAA_IMPLEMENTATION", "ERROR_STRING", "JOBNAME":
        named[f"DRMAA_{buffer}_BUFFER"] = 1024
    return named | {
        "DRMAA_SIGNAL_BUFFER": 32,
        "DRMAA_TIMEOUT_WAIT_FOREVER": FOR_EVER,
        "DRMAA_TIMEOUT_NO_WAIT": 0,
        ANY_JOB: ANY_JOB,
        ALL_JOBS: ALL_JOBS,
        "DRMAA_SUBMISSION_STATE_ACTIVE": ACTIVE,
        "DRMAA_SUBMISSION_STATE_HOLD": HELD,
        "DRMAA_PLACEHOLDER_INCR": INDEX,
        "DRMAA_PLACEHOLDER_HD": HOME,
        "DRMAA_PLACEHOLDER_WD": WORKDIR,
    }
