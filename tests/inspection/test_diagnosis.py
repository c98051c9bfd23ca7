import pytest

from gridweb.dashboard.wait_graph import MOST_RANKS, drawing
from gridweb.diagnosis import text
from gridweb.diagnosis.diagnose import diagnose
from gridweb_agent.inspection.sample import ANY, OUTSIDE, Channel, Frame, Thread
from support.samples import MAIN, in_call, message, on_one_host, rank, receiving

IDLE = [Frame("pthread_cond_wait", "libc.so.6"), Frame("", "libgomp.so.1")]
PROGRESS = [Frame("epoll_wait", "libc.so.6"), Frame("", "libpmix.so.2")]


def unchanging(*processes):
    return diagnose(on_one_host(*processes), on_one_host(*processes))


def texts(found):
    return [finding.text for finding in found.findings]


def test_a_cycle_is_named_and_those_who_wait_on_it_are_deadlocked_too():
    found = unchanging(receiving(0, 1, size=4), receiving(1, 2), receiving(2, 1), rank(3))
    assert found.summary == "Deadlock: 3 of 4 ranks can never go on."
    assert texts(found) == ["Rank 1 waits in MPI_Recv for rank 2, which waits in MPI_Recv for rank 1."]
    assert [(group.title, group.ranks) for group in found.stacks] == [("Ranks 0-2", [0, 1, 2]), ("Rank 3", [3])]


@pytest.mark.parametrize(
    "other",
    [
        rank(1),
        rank(1, receives=[message(0)]),  # posted, and not waited for
        receiving(1, 0, "MPI_Test"),
        receiving(1, 0, "MPI_Win_fence"),
        receiving(1, 0, "MPI_Barrier"),  # whose own messages are in no queue
        receiving(1, 0, state="T"),
        receiving(1, OUTSIDE),
        receiving(1, 0, channels=[Channel(0, 0, 1, 0)]),  # what rank 0 waits for is on its way
        receiving(1, 0, cut={"channels"}),
        receiving(1, 0, "MPI_Wait", other_requests=True),
        receiving(1, 0, threaded=True, threads=[Thread(7, [MAIN])]),
        receiving(1, 0, threaded=True, threads=[Thread(7)]),
        receiving(1, 0, stack=in_call("MPI_Recv", Frame("memcpy", "libc.so.6"))),
        receiving(1, 0, stack=in_call("MPI_Recv", Frame("my_op", "solver"), Frame("opal_progress", "libopen-pal.so"))),
        rank(1, "MPI_Recv", receives=[message(0, matched=True)]),
        rank(1, "MPI_Send", sends=[message(0)]),  # and rank 0 does not hold it as unexpected
        rank(1, "MPI_Recv", receives=[message(0, context=3)], contexts={3}),  # it has freed rank 0's communicator
    ],
)
def test_a_rank_that_may_go_on_breaks_the_cycle(other):
    assert unchanging(receiving(0, 1), receiving(1, 0)).verdict == "deadlock"
    assert unchanging(receiving(0, 1), other).verdict != "deadlock"


@pytest.mark.parametrize(
    "other",
    [
        receiving(1, 0, threads=[Thread(7, [MAIN])]),  # which may not call MPI
        receiving(1, 0, threaded=True, threads=[Thread(7, IDLE, dormant=5), Thread(8, PROGRESS)]),
        receiving(1, 0, cut={"unexpected"}),
        receiving(1, ANY),
        rank(1, "MPI_Recv", receives=[message(2, sequence=1), message(0, sequence=2)]),
        rank(1, "MPI_Waitall", receives=[message(2, awaited=True), message(0, sequence=2, awaited=True)]),
        rank(1, "MPI_Allreduce", receives=[message(2), message(0, tag=-12)]),
        rank(1, finishing=True),
    ],
)
def test_what_cannot_help_does_not_hide_a_deadlock(other):
    assert unchanging(receiving(0, 1), other).verdict == "deadlock"


def test_a_rank_that_is_in_the_same_call_again_is_moving():
    first, second = (on_one_host(receiving(0, 1), receiving(1, 0, activity=count)) for count in (5, 6))
    assert texts(diagnose(first, second)) == ["Rank 0 waits for rank 1, which is passing messages."]


def test_a_thread_that_was_woken_meanwhile_may_act():
    first, second = (
        on_one_host(receiving(0, 1), receiving(1, 0, threaded=True, threads=[Thread(7, IDLE, turns)]))
        for turns in (5, 6)
    )
    assert diagnose(first, second).verdict == "waiting"


def test_a_mismatch_is_named_only_in_a_deadlock():
    early = {"unexpected": [message(1, tag=7)], "channels": [Channel(0, 1, 0, 1)]}
    sent = {"channels": [Channel(0, 0, 1, 0)]}
    assert texts(unchanging(receiving(0, 1, **early), rank(1, **sent))) == [
        "Rank 0 waits for rank 1, which is outside MPI."
    ]
    assert texts(unchanging(receiving(0, 1, **early), rank(1, finishing=True, **sent))) == [
        "Rank 0 waits in MPI_Recv for rank 1, which is in MPI_Finalize and will never answer.",
        "Likely a tag mismatch: rank 0 waits for tag 1 from rank 1, but rank 1 has sent it tag 7.",
    ]
    astray = unchanging(receiving(0, 1, unexpected=[message(1, context=3)]), receiving(1, 0))
    assert "on MPI_COMM_WORLD, but it was sent on communicator 3" in texts(astray)[1]


def test_what_was_not_read_is_never_taken_for_nothing():
    unread = rank(1, "MPI_Recv", size=3)
    unread.rank.queues, unread.rank.problem = None, "it is odd"
    samples = on_one_host(receiving(0, 1, size=3), unread) | {"node2": "the host does not answer"}
    found = diagnose(samples, samples)
    assert found.verdict == "unknown"
    assert texts(found) == [
        "Rank 0 waits for rank 1, which is in MPI_Recv.",
        "node2: the host does not answer.",
        "Rank 1: the message queues cannot be read, because it is odd.",
        "Rank 2: not found among the job's processes.",
    ]
    assert "no messages" not in "".join(text.lines(found))


def test_a_wait_that_is_in_no_queue_is_not_passed_as_progress():
    found = unchanging(rank(0, "MPI_Win_fence"), rank(1, "MPI_Test"))
    assert found.verdict == "unknown"
    assert texts(found) == ["Rank 0: waiting in MPI for something that is in no message queue."]


def test_the_ranks_of_two_mpiruns_do_not_wait_for_each_other():
    found = unchanging(receiving(0, 1, world="a"), rank(1, world="a"), rank(0, world="bb"), receiving(1, 0, world="bb"))
    assert found.verdict == "waiting"
    assert texts(found)[1] == "In mpirun 2: Rank 1 waits for rank 0, which is outside MPI."


@pytest.mark.parametrize("peer_of", [lambda number: (number + 1) % 3000, lambda _: ANY])
def test_a_large_deadlock_is_told_and_drawn_briefly(peer_of):
    found = unchanging(*(receiving(number, peer_of(number), size=3000) for number in range(3000)))
    assert found.summary == "Deadlock: 3000 of 3000 ranks can never go on."
    assert len("".join(texts(found))) < 400
    assert len(drawing(found.ranks, found.findings)["nodes"]) == MOST_RANKS
