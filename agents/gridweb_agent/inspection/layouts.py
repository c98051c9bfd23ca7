"""Where one build of Open MPI keeps the members of its structures.

Its debug information says. A stripped library has none, and a file that includes its headers is compiled for some.
"""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from ctypes import byref, c_uint64

from gridweb_agent.inspection import libdw
from gridweb_agent.inspection.memory import Unreadable
from gridweb_agent.inspection.sample import Layout
from gridweb_agent.shepherd.failure import cause, words_of

STRUCTURES = frozenset(
    {
        *("opal_class_t", "opal_datatype_t", "opal_free_list_item_t", "opal_free_list_t", "opal_list_item_t"),
        *("opal_list_t", "opal_pointer_array_t", "opal_proc_t", "ompi_communicator_t", "ompi_group_t"),
        *("ompi_request_t", "mca_pml_base_request_t"),
    }
)
STRUCTURE, MEMBER_LOCATION = 0x13, 0x38  # DWARF's tag and attribute
COMPILE_SECONDS = 20
HEADERS = "openmpi/include", "../include", "../../../include/openmpi-x86_64"  # from the library's directory
PROBE = """
#include "ompi_config.h"
#include "ompi/mca/pml/base/pml_base_request.h"
#include "ompi/proc/proc.h"
"""
Entry = c_uint64 * 4  # a Dwarf_Die, or a Dwarf_Attribute


def find(module: int, path: str) -> Layout:
    return _described(module) or _compiled(os.path.dirname(path))


def _described(module: int) -> Layout:
    dw, layout, unit = libdw.library(), Layout(), None
    missing = {name.encode() for name in STRUCTURES}
    while missing and (unit := dw.dwfl_module_nextcu(module, unit, byref(c_uint64()))):
        for entry in _children(unit):
            if dw.dwarf_tag(entry) == STRUCTURE and dw.dwarf_diename(entry) in missing and dw.dwarf_bytesize(entry) > 0:
                missing.remove(dw.dwarf_diename(entry))
                layout |= _members(entry)
    return {} if missing else layout


def _children(parent: object) -> Iterator["ctypes.Array[c_uint64]"]:
    dw, entry = libdw.library(), Entry()
    ended = dw.dwarf_child(parent, entry)
    while not ended:
        yield entry
        ended = dw.dwarf_siblingof(entry, entry)


def _members(structure: object) -> Layout:
    dw, offset = libdw.library(), c_uint64()
    name = dw.dwarf_diename(structure).decode()
    layout = {name: dw.dwarf_bytesize(structure)}
    for member in _children(structure):
        attribute = Entry()
        if dw.dwarf_attr(member, MEMBER_LOCATION, attribute) and not dw.dwarf_formudata(attribute, byref(offset)):
            layout[f"{name}.{(dw.dwarf_diename(member) or b'').decode()}"] = offset.value
    return layout


def _compiled(directory: str) -> Layout:
    stripped = "this build of Open MPI has no debug information"
    places = (os.path.join(directory, place) for place in HEADERS)
    if not (headers := next((place for place in places if os.path.exists(f"{place}/openmpi/ompi_config.h")), None)):
        raise Unreadable(f"{stripped}, and the host lacks its internal headers (the package libopenmpi-dev)")
    output, dw = os.memfd_create("probe"), libdw.library()
    command = ["cc", "-g", "-fno-eliminate-unused-debug-types", "-w", "-pipe", f"-I{headers}", f"-I{headers}/openmpi"]
    command += ["-c", "-xc", "-", "-o", f"/proc/self/fd/{output}"]
    try:
        done = subprocess.run(
            command,
            input=PROBE.encode(),
            capture_output=True,
            pass_fds=[output],
            env={"PATH": "/usr/local/bin:/usr/bin:/bin"},
            timeout=COMPILE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unreadable(f"{stripped}, and cc cannot be run to make some: {cause(error)}") from None
    session = libdw.begin()
    module = dw.dwfl_report_offline(session, b"probe", b"probe", output)
    dw.dwfl_report_end(session, None, None)
    layout = _described(module) if module else {}
    dw.dwfl_end(session)
    if not layout:
        raise Unreadable(f"{stripped}, and its headers do not compile: {words_of(done.stderr)}")
    return layout
