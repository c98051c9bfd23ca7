"""Made-up samples of ranks, for the diagnosis."""

from gridweb_agent.inspection.sample import Communicator, Frame, Message, Process, Queues, Rank, Sample, Thread

MAIN = Frame("main", "solver", "solver.c:7")


def in_call(call, *inner):
    return [*(inner or [Frame("opal_progress", "libopen-pal.so.40")]), Frame(f"P{call}", "libmpi.so.40"), MAIN]


def message(peer, tag=1, sequence=1, context=0, **fields):
    return Message(peer, tag, 4, context, sequence, **fields)


def rank(number, call=None, size=2, threads=(), state="R", stack=None, world="", **queues):
    communicators = {0: Communicator("MPI_COMM_WORLD", [(0, size)]), 3: Communicator("")}
    own = Rank(world, number, size, Queues(**{"communicators": communicators, "contexts": {0, 3}, **queues}))
    pid = 100 + number + 10**6 * len(world)
    every = [Thread(pid, stack or (in_call(call) if call else [MAIN])), *threads]
    return Process(pid, 1, 0, "./solver", state, 1.0, 4096, 0.0, len(every), every, rank=own)


def receiving(number, peer, call="MPI_Recv", **fields):
    return rank(number, call, receives=[message(peer)], **fields)


def on_one_host(*processes):
    return {"node1": Sample(list(processes))}
