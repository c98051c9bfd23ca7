"""Jobs that all ask for different amounts."""

from unittest import mock

import pytest

from gridweb.scheduler import ranking
from gridweb.scheduler.model import Host
from support.scheduling import NODES, G, demand, offer, queue, scheduler_of, serve, served


@pytest.fixture
def searches():
    with mock.patch.object(ranking, "best_fit", wraps=ranking.best_fit) as best_fit:
        yield best_fit


def with_ram(instances=None, **gib):
    return scheduler_of(instances, [Host(name, offer(ram=gib.get(name, 8) * G)) for name in NODES])


@pytest.mark.parametrize("step", [1, -1])
def test_those_that_are_too_large_are_not_searched_for_one_by_one(searches, step):
    too_large = [demand(ram=9 * G + step * number) for number in range(200)]
    assert served(with_ram(), *too_large, demand(ram=8 * G)) == [201]
    assert searches.call_count == 2


def test_nor_are_those_that_became_too_large_during_the_pass(searches):
    too_large = [demand(ram=9 * G + number) for number in range(3)]
    large = [demand(ram=5 * G + number) for number in range(200)]
    assert served(with_ram(), *too_large, *large, demand(ram=2 * G)) == [4, 5, 6, 204]
    assert searches.call_count == 3


def test_nor_those_whose_own_queue_is_full(searches):
    scheduler = with_ram([*queue(), *queue("small.q", ["node1"], slots=1)])
    picky = [demand(queues=("small.q",), ram=G + number) for number in range(200)]
    assert served(scheduler, *picky, demand()) == [1, 201]
    assert searches.call_count == 2


def test_what_some_hosts_lack_keeps_no_job_from_the_others():
    picky = [demand(hostname="node1", ram=9 * G + number) for number in range(3)]
    (placement,) = serve(with_ram(node3=16), *picky, demand(ram=12 * G))
    assert (placement.job, placement.grant.parts[0].host) == (4, "node3")
