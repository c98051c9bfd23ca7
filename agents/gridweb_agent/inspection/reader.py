"""Takes a sample of a run's processes. It has a process of its own, which has become the job's owner."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from gridweb_agent.inspection import calls, layouts, openmpi
from gridweb_agent.inspection.capture import capture
from gridweb_agent.inspection.image import Image, mapped_files
from gridweb_agent.inspection.memory import Memory, Unreadable, plain
from gridweb_agent.inspection.sample import Layout, Process, Queues, Rank, Sample, Thread
from gridweb_agent.shepherd import tree
from gridweb_agent.shepherd.cgroups import read

MOST_PROCESSES, MOST_THREADS = 1000, 256
LONGEST_COMMAND = 300
WORK_SECONDS = 30
STACK_TRIES = 8
RANK_VARIABLES = (b"OMPI_COMM_WORLD_RANK", b"OMPI_COMM_WORLD_SIZE"), (b"PMI_RANK", b"PMI_SIZE")
OPEN_MPI, ANY_MPI = "libmpi.so", "libmpi"


class Reader:
    def __init__(self, known: dict[str, Layout]) -> None:
        self.layouts = known  # by the build id of the library
        self._refused: dict[str, str] = {}
        self._deadline = time.monotonic() + WORK_SECONDS

    def sample(self, shepherds: dict[int, int]) -> Sample:
        """Of what runs below these shepherds, each given with its member of the run."""
        family = list(_family(shepherds))
        processes = [process for pid, member in family[:MOST_PROCESSES] if (process := _describe(pid, member))]
        _find_ranks(processes)
        for process in sorted(processes, key=lambda process: not process.rank):
            try:
                self._look_into(process)
            except Unreadable as error:
                process.problem = str(error)
                if process.rank:
                    process.rank.problem = str(error)
        return Sample(processes, len(family[MOST_PROCESSES:]))

    def _look_into(self, process: Process) -> None:
        if process.state == "Z" and process.thread_count == 1:
            raise Unreadable("it has ended")
        if time.monotonic() > self._deadline:
            raise Unreadable(f"the host had more to read than it could in {WORK_SECONDS} s")
        if os.uname().machine != "x86_64":
            raise Unreadable("only the processes of x86-64 hosts can be read")
        with Memory(process.pid) as memory, Image(process.pid, memory) as image:
            # The stacks come first: the diagnosis counts on their lying between the queues of two samples.
            threads = _threads_of(process.pid)
            process.threads = [
                _thread(memory, image, process.pid, thread, threads) for thread in threads[:MOST_THREADS]
            ]
            if not all(thread.stack for thread in process.threads):
                process.problem = "a thread could not be traced: a debugger may have it, or it has ended"
            if process.rank:
                try:
                    process.rank.queues = self._queues(memory, image, process.pid)
                except Unreadable as error:
                    process.rank.problem = str(error)

    def _queues(self, memory: Memory, image: Image, pid: int) -> Queues:
        files = mapped_files(pid)
        path = next((path for path in files if os.path.basename(path).startswith(OPEN_MPI)), None)
        module = image.module_at(files[path]) if path else None
        if not (path and module and (symbols := image.addresses(module, openmpi.SYMBOLS))):
            raise Unreadable("it does not use Open MPI's shared library, and no other MPI's queues can be read")
        with suppress(OSError, KeyError):  # the program has its own copy of each variable that it names
            symbols |= image.addresses(image.module_at(files[os.readlink(f"/proc/{pid}/exe")]), openmpi.SYMBOLS)
        openmpi.check_usable(memory, symbols)
        build = image.build_id(module) or path
        if build in self._refused:
            raise Unreadable(self._refused[build])
        if build not in self.layouts:
            try:
                self.layouts[build] = layouts.find(module, path)
            except Unreadable as error:
                self._refused[build] = str(error)
                raise
        return openmpi.read_queues(memory, symbols, self.layouts[build])


def _family(shepherds: dict[int, int]) -> Iterator[tuple[int, int]]:
    children: dict[int, list[int]] = {}
    for process in tree.describe(sorted(int(name) for name in os.listdir("/proc") if name.isdigit())):
        children.setdefault(process.parent, []).append(process.pid)
    for shepherd, member in shepherds.items():
        waiting = children.pop(shepherd, [])[::-1]
        while waiting:
            yield (pid := waiting.pop()), member
            waiting += children.pop(pid, [])[::-1]


def _describe(pid: int, member: int) -> Process | None:
    name, _, rest = read(f"/proc/{pid}/stat").partition(b"(")[2].rpartition(b")")
    if not (fields := rest.split()):
        return None
    command = plain(read(f"/proc/{pid}/cmdline") or name, LONGEST_COMMAND)
    cpu, rss = (int(fields[11]) + int(fields[12])) / tree.TICKS, int(fields[21]) * tree.PAGE_BYTES
    return Process(
        pid, int(fields[1]), member, command, fields[0].decode(), cpu, rss, time.monotonic(), int(fields[17])
    )


def _find_ranks(processes: list[Process]) -> None:
    """Wrappers and children have a rank's variables too. The rank is the outermost with an MPI library, if any has."""
    claims: dict[tuple[str, int, int], list[Process]] = {}
    for process in processes:
        env = dict(entry.partition(b"=")[::2] for entry in read(f"/proc/{process.pid}/environ").split(b"\0"))
        for number, size in ([env.get(name, b"")[:7] for name in names] for names in RANK_VARIABLES):
            if number.isdigit() and size.isdigit():
                claims.setdefault((plain(env.get(b"PMIX_NAMESPACE", b"")), int(number), int(size)), []).append(process)
                break
    for claim, claimants in claims.items():
        with_mpi = (each for each in claimants if any(f"/{ANY_MPI}" in path for path in mapped_files(each.pid)))
        next(with_mpi, claimants[0]).rank = Rank(*claim)


def _threads_of(pid: int) -> list[int]:
    try:
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda thread: (thread != pid, thread))
    except OSError:
        raise Unreadable("it has ended") from None


def _thread(memory: Memory, image: Image, pid: int, thread: int, siblings: list[int]) -> Thread:
    """A thread that waits in MPI is now and then caught between two turns of its loop, and so is looked at again."""
    found = Thread(thread)
    for _ in range(STACK_TRIES):
        if not (taken := capture(memory, pid, thread, siblings)):
            break
        found = Thread(thread, image.stack(thread, taken), taken.dormant)
        in_open_mpi = (call := calls.mpi_call(found.stack)) and found.stack[call[1]].library.startswith(OPEN_MPI)
        if not in_open_mpi or calls.is_waiting(found.stack):
            break
        time.sleep(0.002)
    return found
