"""The complexes with which every cluster starts. The server itself gives these their values."""

from gridweb.cluster.description import Values
from gridweb.cluster.kinds.hosts import COMPLEX
from gridweb.language.values import LIMITS

# Type, relation and whether it is requestable: then each name, with its shortcut after a colon.
FAMILIES = {
    ("STRING", "==", "YES"): "arch:a calendar:c m_topology:topo m_topology_inuse:utopo qname:q",
    ("STRING", "==", "NO"): "tmpdir:tmp",
    ("HOST", "==", "YES"): "hostname:h",
    ("BOOL", "==", "YES"): "display_win_gui:dwg",
    ("BOOL", "==", "NO"): "rerun:re",
    ("INT", "==", "YES"): "num_proc:p",
    ("INT", "==", "NO"): "seq_no:seq",
    ("INT", "<=", "YES"): "m_core:core m_socket:socket m_thread:thread slots:s",
    ("DOUBLE", ">=", "YES"): "cpu",
    ("DOUBLE", ">=", "NO"): "load_avg:la load_long:ll load_medium:lm load_short:ls "
    "np_load_avg:nla np_load_long:nll np_load_medium:nlm np_load_short:nls",
    ("TIME", "<=", "YES"): " ".join(LIMITS[:4]),
    ("TIME", "<=", "NO"): "min_cpu_interval:mci",
    ("MEMORY", "<=", "YES"): " ".join(LIMITS[4:])
    + " mem_free:mf mem_total:mt swap_free:sf swap_total:st virtual_free:vf virtual_total:vt",
    ("MEMORY", ">=", "YES"): "mem_used:mu swap_rate:sr swap_rsvd:srsv swap_used:su virtual_used:vu",
}
NO_DEFAULT = {"STRING": "NONE", "HOST": "NONE", "TIME": "0:0:0"}


def _standard_complexes() -> dict[str, Values]:
    complexes = {}
    for (type, relop, requestable), members in FAMILIES.items():
        family = {"type": type, "relop": relop, "requestable": requestable, "default": NO_DEFAULT.get(type, 0)}
        for name, _, shortcut in (member.partition(":") for member in members.split()):
            complexes[name] = COMPLEX.defaults() | family | {"shortcut": shortcut or name}
    complexes["slots"] |= {"consumable": "YES", "default": 1, "urgency": 1000}
    return complexes


STANDARD_COMPLEXES = _standard_complexes()
