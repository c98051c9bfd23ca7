"""The functions of elfutils' libdw that are used here."""

import ctypes
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache

from gridweb_agent.inspection.memory import Unreadable

Pointer = c_void_p
Words = ctypes.POINTER(c_uint64)
NextThread = CFUNCTYPE(c_int, Pointer, Pointer, Pointer)
GetThread = CFUNCTYPE(c_bool, Pointer, c_int, Pointer, Pointer)
ReadWord = CFUNCTYPE(c_bool, Pointer, c_uint64, Words, Pointer)
SetRegisters = CFUNCTYPE(c_bool, Pointer, Pointer)
OnFrame = CFUNCTYPE(c_int, Pointer, Pointer)

SIGNATURES = {  # the result, then the arguments
    "dwfl_begin": (Pointer, Pointer),
    "dwfl_end": (None, Pointer),
    "dwfl_linux_proc_report": (c_int, Pointer, c_int),
    "dwfl_report_end": (c_int, Pointer, Pointer, Pointer),
    "dwfl_report_offline": (Pointer, Pointer, c_char_p, c_char_p, c_int),
    "dwfl_attach_state": (c_bool, Pointer, Pointer, c_int, Pointer, Pointer),
    "dwfl_thread_state_registers": (c_bool, Pointer, c_int, c_int, Pointer),
    "dwfl_getthread_frames": (c_int, Pointer, c_int, OnFrame, Pointer),
    "dwfl_frame_pc": (c_bool, Pointer, Pointer, Pointer),
    "dwfl_addrmodule": (Pointer, Pointer, c_uint64),
    "dwfl_module_info": (c_char_p, *[Pointer] * 8),
    "dwfl_module_addrinfo": (c_char_p, Pointer, c_uint64, *[Pointer] * 5),
    "dwfl_module_getsrc": (Pointer, Pointer, c_uint64),
    "dwfl_lineinfo": (c_char_p, *[Pointer] * 6),
    "dwfl_module_getsymtab": (c_int, Pointer),
    "dwfl_module_getsym_info": (c_char_p, Pointer, c_int, *[Pointer] * 5),
    "dwfl_module_build_id": (c_int, Pointer, Pointer, Pointer),
    "dwfl_module_nextcu": (Pointer, Pointer, Pointer, Pointer),
    "dwarf_child": (c_int, Pointer, Pointer),
    "dwarf_siblingof": (c_int, Pointer, Pointer),
    "dwarf_tag": (c_int, Pointer),
    "dwarf_diename": (c_char_p, Pointer),
    "dwarf_bytesize": (c_int, Pointer),
    "dwarf_attr": (Pointer, Pointer, c_int, Pointer),
    "dwarf_formudata": (c_int, Pointer, Pointer),
}


class ThreadCallbacks(ctypes.Structure):
    _fields_ = (
        ("next_thread", NextThread),
        ("get_thread", GetThread),
        ("memory_read", ReadWord),
        ("set_initial_registers", SetRegisters),
        ("detach", Pointer),
        ("thread_detach", Pointer),
    )


@cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL("libdw.so.1")
    except OSError:
        raise Unreadable("the host lacks elfutils' libdw (the package libdw1 or elfutils-libs)") from None
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


@cache
def _finders() -> "ctypes.Array[Pointer]":
    names = "dwfl_linux_proc_find_elf", "dwfl_standard_find_debuginfo", "dwfl_offline_section_address"
    return (Pointer * 4)(*(ctypes.cast(getattr(library(), name), Pointer) for name in names))


def begin() -> int:
    """A new session, for `dwfl_end` to close."""
    session: int = library().dwfl_begin(_finders())
    return session


def demangled(name: bytes) -> bytes:
    if not name.startswith(b"_Z"):
        return name
    try:
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except OSError:
        return name
    demangle.restype = c_char_p
    return demangle(name, None, c_size_t(0), ctypes.byref(c_int())) or name
