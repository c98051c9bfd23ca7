"""A process's program and libraries: their symbols, and the stacks that run through them."""

import ctypes
import os
from collections.abc import Collection
from ctypes import byref, c_bool, c_int, c_uint64
from typing import Any, Self

from gridweb_agent.inspection import libdw
from gridweb_agent.inspection.capture import SP, Capture
from gridweb_agent.inspection.memory import Memory, Unreadable, plain
from gridweb_agent.inspection.sample import Frame
from gridweb_agent.shepherd.cgroups import read

MOST_FRAMES = 64
Symbol = c_uint64 * 3  # a GElf_Sym: name, kind and section; value; size

# The ranks on a host run the same files, and a search through one is slow. Both are by file, and within it.
_frames: dict[tuple[bytes, int], Frame] = {}
_symbols: dict[bytes, dict[str, int]] = {}


def mapped_files(pid: int) -> dict[str, int]:
    """The lowest address of each."""
    rows = (row.split(maxsplit=5) for row in reversed(read(f"/proc/{pid}/maps").splitlines()))
    return {os.fsdecode(row[5]): int(row[0].partition(b"-")[0], 16) for row in rows if len(row) == 6}


class Image:
    def __init__(self, pid: int, memory: Memory) -> None:
        self._dw, self._memory = libdw.library(), memory
        self._session = libdw.begin()
        self._capture = Capture({SP: 0}, b"")
        self._callbacks = libdw.ThreadCallbacks(
            libdw.NextThread(lambda *_: 0),
            libdw.GetThread(lambda *_: True),
            libdw.ReadWord(self._read_word),
            libdw.SetRegisters(self._set_registers),
        )
        if (
            self._dw.dwfl_linux_proc_report(self._session, pid)
            or self._dw.dwfl_report_end(self._session, None, None)
            or not self._dw.dwfl_attach_state(self._session, None, pid, byref(self._callbacks), None)
        ):
            self.__exit__()
            raise Unreadable("its program cannot be read")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dw.dwfl_end(self._session)

    def stack(self, thread: int, capture: Capture) -> list[Frame]:
        self._capture = capture
        places: list[int] = []

        def note(frame: int, _: None) -> int:
            counter, is_innermost = c_uint64(), c_bool()
            if not self._dw.dwfl_frame_pc(frame, byref(counter), byref(is_innermost)):
                return 1
            places.append(counter.value - (not is_innermost))  # within the call, and not after it
            return len(places) >= MOST_FRAMES

        self._dw.dwfl_getthread_frames(self._session, thread, libdw.OnFrame(note), None)
        return list(map(self._frame, places))

    def module_at(self, address: int) -> int:
        module: int = self._dw.dwfl_addrmodule(self._session, address)
        return module

    def build_id(self, module: int) -> str:
        bits = libdw.Pointer()
        self._dw.dwfl_module_getsymtab(module)  # opens its file
        length = self._dw.dwfl_module_build_id(module, byref(bits), byref(c_uint64()))
        return ctypes.string_at(bits, length).hex() if length > 0 else ""

    def addresses(self, module: int, names: Collection[str]) -> dict[str, int]:
        """Of those that the module defines. Every call must ask for the same names."""
        path, start = self._place(module)
        if path not in _symbols:
            found = _symbols[path] = {}
            wanted, symbol, address = {name.encode() for name in names}, Symbol(), c_uint64()
            for index in range(self._dw.dwfl_module_getsymtab(module)):
                name = self._dw.dwfl_module_getsym_info(module, index, symbol, byref(address), None, None, None)
                if name in wanted and symbol[0] >> 48:
                    found[name.decode()] = address.value - start
        return {name: start + offset for name, offset in _symbols[path].items()}

    def _place(self, module: int) -> tuple[bytes, int]:
        start = c_uint64()
        return self._dw.dwfl_module_info(module, None, byref(start), *[None] * 5) or b"", start.value

    def _frame(self, address: int) -> Frame:
        if not (module := self.module_at(address)):
            return Frame()
        path, start = self._place(module)
        if (key := (path, address - start)) not in _frames:
            library = "[vdso]" if path.startswith(b"[vdso") else plain(os.path.basename(path))
            _frames[key] = Frame(self._function(module, address), library, self._source(module, address))
        return _frames[key]

    def _function(self, module: int, address: int) -> str:
        offset, symbol = c_uint64(), Symbol()
        name = self._dw.dwfl_module_addrinfo(module, address, byref(offset), symbol, None, None, None)
        return plain(libdw.demangled(name.partition(b"@")[0])) if name and offset.value < symbol[2] else ""

    def _source(self, module: int, address: int) -> str:
        line = c_int()
        row = self._dw.dwfl_module_getsrc(module, address)
        path = self._dw.dwfl_lineinfo(row, None, byref(line), None, None, None) if row else None
        return f"{plain(os.path.basename(path))}:{line.value}" if path else ""

    def _read_word(self, _session: int, address: int, result: Any, _: None) -> bool:
        """From the copy where it can. The thread has run on, but its outer frames are likely to stand."""
        offset, copy = address - self._capture.registers[SP], self._capture.stack
        word = copy[offset : offset + 8] if 0 <= offset <= len(copy) - 8 else self._memory.up_to(address, 8)
        result[0] = int.from_bytes(word, "little")
        return len(word) == 8

    def _set_registers(self, thread: int, _: None) -> bool:
        put = self._dw.dwfl_thread_state_registers
        return all(put(thread, number, 1, byref(c_uint64(value))) for number, value in self._capture.registers.items())
