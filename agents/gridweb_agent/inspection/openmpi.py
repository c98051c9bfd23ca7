"""Open MPI's message queues, read from the memory of a rank that runs on.

Its own plugin for debuggers knows no unexpected messages, hides collectives and probes, and takes the requests of a
threaded rank for complete. So the structures of the ob1 layer are walked here. Each walk is bounded, and each object
that has no installed header is checked by the name of its class.
"""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from gridweb_agent.inspection.memory import Memory, Torn, Unreadable
from gridweb_agent.inspection.sample import ANY, OUTSIDE, Channel, Communicator, Layout, Message, Queues

CHECKED_SIZES = "ompi_communicator_t", "ompi_group_t", "mca_pml_base_request_t"
SYMBOLS = (
    *("mca_pml_base_selected_component", "mca_pml_base_send_requests", "mca_pml_base_recv_requests"),
    *("ompi_mpi_communicators", "ompi_mpi_state", "ompi_mpi_thread_provided", "ompi_proc_local_proc"),
    *("ompi_file_f_to_c_table", "ompi_mpi_windows", *(f"{name}_class" for name in CHECKED_SIZES)),
)
MOST_MESSAGES, MOST_CHANNELS = 1000, 4096  # in one queue; of one rank
MOST_ITEMS, LARGEST_ITEM = 2**20, 2**14  # in any list or array; bytes
TRIES = 3

INITIALISED, FINISHING = 2, 4  # ompi_mpi_state
THREAD_MULTIPLE = 3
ACTIVE, COMPLETED, RECEIVE = 2, 1, 2  # a request's req_state, req_complete and req_type; later types are probes
COMPONENT_NAME = 84
# ob1's own structures, which are the same in versions 4 and 5.
RECEIVES_BEGUN, WILD_RECEIVES, PEERS, PEER_COUNT = 16, 88, 216, 224  # of a communicator
SEQUENCES, POSTED, UNEXPECTED = 24, 40, 104  # of a peer
HEADER, MATCH_HEADER, EAGER, MATCH_BYTES = 56, struct.Struct("<BxxxxxxxiHxxQ"), 65, 14  # of a fragment
SEGMENT_LENGTH = {4: 144, 5: 168}


def check_usable(memory: Memory, symbols: dict[str, int]) -> None:
    if missing := [name for name in SYMBOLS if name not in symbols]:
        raise Unreadable(f"this build of Open MPI is unknown: it lacks {missing[0]}")
    if (state := memory.integer(symbols["ompi_mpi_state"])) < INITIALISED:
        raise Unreadable("it has not come through MPI_Init")
    if state > FINISHING:
        raise Unreadable("it has come through MPI_Finalize")
    if (layer := memory.text(symbols["mca_pml_base_selected_component"] + COMPONENT_NAME)) != "ob1":
        raise Unreadable(f'Open MPI uses its layer "{layer}", and only the queues of "ob1" can be read')


def read_queues(memory: Memory, symbols: dict[str, int], layout: Layout) -> Queues:
    try:
        for name in CHECKED_SIZES:
            if memory.word(symbols[f"{name}_class"] + layout["opal_class_t.cls_sizeof"]) != layout[name]:
                raise Unreadable("the host's headers are not those of this build of Open MPI")
        for _ in range(TRIES - 1):
            with suppress(Torn):
                return Walk(memory, symbols, layout).queues()
        return Walk(memory, symbols, layout).queues()
    except KeyError as error:
        raise Unreadable(f"this build of Open MPI is unknown: it lacks {error.args[0]}") from None


def _bounded(count: int, most: int = MOST_ITEMS) -> int:
    if not 0 <= count <= most:
        raise Torn
    return count


def _aligned(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


class Walk:
    def __init__(self, memory: Memory, symbols: dict[str, int], layout: Layout) -> None:
        self._memory, self._symbols, self._at = memory, symbols, layout
        self._version = 5 if "ompi_communicator_t.c_index" in layout else 4
        self._found = Queues()
        self._posted: set[int] = set()
        self._classes: dict[int, str] = {}
        self._contexts: dict[int, int] = {}  # by a communicator's address
        self._groups: dict[int, tuple[int, ...]] = {}  # likewise
        self._world = self._name_of(memory.word(symbols["ompi_proc_local_proc"]))[0]

    def queues(self) -> Queues:
        found, memory, symbols = self._found, self._memory, self._symbols
        for communicator in filter(None, self._array("ompi_mpi_communicators")):
            self._visit(communicator)
        found.contexts = set(self._contexts.values())
        self._note("sends", self._active(symbols["mca_pml_base_send_requests"]))
        # A probe's request is on its caller's stack, and a receive that has been matched is posted no more.
        self._note("receives", self._posted.union(self._active(symbols["mca_pml_base_recv_requests"])))
        found.threaded = memory.integer(symbols["ompi_mpi_thread_provided"]) == THREAD_MULTIPLE
        found.finishing = memory.integer(symbols["ompi_mpi_state"]) == FINISHING
        # The first of each is the null handle.
        found.other_requests = any(
            any(self._array(name)[1:]) for name in ("ompi_file_f_to_c_table", "ompi_mpi_windows")
        )
        return found

    def _visit(self, communicator: int) -> None:
        memory, found = self._memory, self._found
        index = "c_index" if self._version == 5 else "c_contextid"
        context = self._contexts[communicator] = memory.integer(communicator + self._at[f"ompi_communicator_t.{index}"])
        if not (matching := self._word(communicator, "ompi_communicator_t.c_pml_comm")):
            return
        self._expect(matching, "mca_pml_ob1_comm_t")
        if (count := memory.word(matching + PEER_COUNT)) != len(self._group(communicator)):
            raise Torn
        found.activity += memory.integer(matching + RECEIVES_BEGUN)
        self._posted.update(self._items(matching + WILD_RECEIVES))
        for number, peer in enumerate(memory.words(memory.word(matching + PEERS), count)):
            if not peer:
                continue
            self._expect(peer, "mca_pml_ob1_comm_proc_t")
            expected, sent = struct.unpack("<HxxI", memory.read(peer + SEQUENCES, 8))
            rank = self._world_rank(communicator, number)
            found.activity += sent
            if self._has_room("channels", MOST_CHANNELS):
                found.channels.append(Channel(context, rank, sent % 2**16, (expected - 1) % 2**16))
            self._posted.update(self._items(peer + POSTED))
            for fragment in self._items(peer + UNEXPECTED):
                if not self._has_room("unexpected", MOST_MESSAGES):
                    break
                found.unexpected.append(self._unexpected(fragment, communicator, rank))

    def _unexpected(self, fragment: int, communicator: int, peer: int) -> Message:
        kind, tag, sequence, size = MATCH_HEADER.unpack(self._memory.read(fragment + HEADER, MATCH_HEADER.size))
        if kind == EAGER:
            size = _bounded(self._memory.word(fragment + SEGMENT_LENGTH[self._version]) - MATCH_BYTES, 2**32)
        return Message(peer, tag, size, self._noted(communicator), sequence)

    def _active(self, free_list: int) -> Iterator[int]:
        """Requests are never given back to the system, so each that ever was is in a chunk of its free list."""
        left, per_chunk, size, alignment = (
            _bounded(self._word(free_list, f"opal_free_list_t.fl_{name}"))
            for name in ("num_allocated", "num_per_alloc", "frag_size", "frag_alignment")
        )
        if not (per_chunk and alignment and self._at["mca_pml_base_request_t"] <= size <= LARGEST_ITEM):
            raise Torn
        stride, state = _aligned(size, alignment), self._at["ompi_request_t.req_state"]
        for chunk in reversed(list(self._items(free_list + self._at["opal_free_list_t.fl_allocations"]))):
            count = min(left, per_chunk)
            left -= count
            first = _aligned(chunk + self._at["opal_free_list_item_t"], alignment)
            states = self._memory.read(first, count * stride)[state::stride]
            yield from (first + index * stride for index, each in enumerate(states) if each == ACTIVE)

    def _note(self, queue: str, requests: Iterable[int]) -> None:
        messages: list[Message] = getattr(self._found, queue)
        for message in filter(None, map(self._pending, requests)):
            if not self._has_room(queue, MOST_MESSAGES):
                break
            messages.append(message)
        messages.sort(key=lambda message: (message.context, message.sequence, message.peer))

    def _pending(self, address: int) -> Message | None:
        request = self._memory.read(address, self._at["mca_pml_base_request_t"])

        def field(name: str, form: str = "<Q", of: str = "mca_pml_base_request_t") -> int:
            return int(struct.unpack_from(form, request, self._at[f"{of}.req_{name}"])[0])

        if (completion := field("complete", of="ompi_request_t")) == COMPLETED:
            return None
        communicator, peer, kind = field("comm"), field("peer", "<i"), field("type", "<i")
        size = None
        if kind <= RECEIVE:
            size = field("count") and field("count") * self._word(field("datatype"), "opal_datatype_t.size")
        return Message(
            ANY if peer == ANY else self._world_rank(communicator, peer),
            field("tag", "<i"),
            size,
            self._noted(communicator, with_members=peer == ANY),
            field("sequence"),
            awaited=completion > COMPLETED,
            matched=kind >= RECEIVE and address not in self._posted,
        )

    def _noted(self, communicator: int, with_members: bool = False) -> int:
        """Its context, under which it is now described."""
        if (context := self._contexts.get(communicator)) is None:
            raise Torn
        if context not in self._found.communicators:
            name = communicator + self._at["ompi_communicator_t.c_name"]
            text = self._memory.text(self._memory.word(name) if self._version == 5 else name)
            self._found.communicators[context] = Communicator(text)
        if with_members and not (described := self._found.communicators[context]).members:
            ranks = sorted({self._world_rank(communicator, peer) for peer in range(len(self._group(communicator)))})
            runs = (list(run) for _, run in groupby(enumerate(ranks), lambda pair: pair[1] - pair[0]))
            described.members = [(run[0][1], run[-1][1] + 1) for run in runs]
        return context

    def _group(self, communicator: int) -> tuple[int, ...]:
        if communicator not in self._groups:
            group = self._word(communicator, "ompi_communicator_t.c_remote_group")
            count = _bounded(self._memory.integer(group + self._at["ompi_group_t.grp_proc_count"]))
            self._groups[communicator] = self._memory.words(self._word(group, "ompi_group_t.grp_proc_pointers"), count)
        return self._groups[communicator]

    def _world_rank(self, communicator: int, peer: int) -> int:
        group = self._group(communicator)
        world, rank = self._name_of(group[_bounded(peer, len(group) - 1)])
        return rank if world == self._world else OUTSIDE

    def _name_of(self, process: int) -> tuple[int, int]:
        if process & 1:  # no pointer yet, but the name itself
            return process & 0xFFFF0000 | process >> 1 & 0x7FFF, process >> 32
        rank, world = divmod(self._word(process, "opal_proc_t.proc_name"), 2**32)
        return world, rank

    def _has_room(self, name: str, most: int) -> bool:
        if len(getattr(self._found, name)) >= most:
            self._found.cut.add(name)
        return name not in self._found.cut

    def _array(self, symbol: str) -> tuple[int, ...]:
        array = self._symbols[symbol]
        size = _bounded(self._memory.integer(array + self._at["opal_pointer_array_t.size"]))
        return self._memory.words(self._word(array, "opal_pointer_array_t.addr"), size)

    def _items(self, chain: int) -> Iterator[int]:
        self._expect(chain, "opal_list_t")
        item = sentinel = chain + self._at["opal_list_t.opal_list_sentinel"]
        seen = set()
        while (item := self._word(item, "opal_list_item_t.opal_list_next")) != sentinel:
            if item in seen:
                raise Torn
            seen.add(item)
            _bounded(len(seen))
            yield item

    def _expect(self, instance: int, name: str) -> None:
        if (kind := self._memory.word(instance)) not in self._classes:
            self._classes[kind] = self._memory.text(self._word(kind, "opal_class_t.cls_name"))
        if self._classes[kind] != name:
            raise Torn

    def _word(self, structure: int, member: str) -> int:
        return self._memory.word(structure + self._at[member])
