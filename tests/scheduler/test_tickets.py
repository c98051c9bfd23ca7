import random
from collections import Counter

import pytest
from msgspec.structs import replace

from gridweb.scheduler.model import Entitlement, Policy, Sharing
from gridweb.scheduler.types import Line, WaitingJob
from support.scheduling import NOW, demand, grants, queue, scheduler_of, serve, served

WEIGHTS = dict.fromkeys(("user", "project", "department", "job"), 0.25)
FUNCTIONAL = {"functional_tickets": 10000, "weights": WEIGHTS}
ANN, BOB, CY = map(demand, ("ann", "bob", "cy"))


def sharing(instances=None, **settings):
    return scheduler_of(instances, policy=Policy(weight_ticket=1), sharing=Sharing(**settings))


def ranks(scheduler, *demands):
    lines = {}
    for job, wanted in enumerate(demands, 1):
        lines.setdefault(wanted, Line(job, wanted, [])).jobs.append(WaitingJob(job, NOW, 1))
    priorities = scheduler.priorities(scheduler.lines(lines.values()), NOW)
    return priorities, [priorities.waiting(wanted, NOW, job) for job, wanted in enumerate(demands, 1)]


def test_functional_shares_divide_the_slots_within_one_pass():
    scheduler = sharing(users={"ann": Entitlement(fshare=10), "bob": Entitlement(fshare=30)}, **FUNCTIONAL)
    assert Counter(served(scheduler, ANN, BOB, tasks=99)) == {1: 3, 2: 9}


def test_departments_and_users_without_an_entry_have_shares():
    lab = {"departments": {"lab": Entitlement(fshare=1)}, "members": {"@lab": "lab"}}
    assert served(sharing(**lab, **FUNCTIONAL), ANN, replace(BOB, groups=("lab",))) == [2, 1]
    assert served(sharing(other_users=Entitlement(fshare=1), **FUNCTIONAL), ANN, ANN, BOB) == [1, 3, 2]


def test_tickets_are_those_of_grid_engine():
    users = {"ann": Entitlement(30, 10), "bob": Entitlement(0, 30)}
    scheduler = sharing(users=users, share_tickets=1000, tree={"/": 1, "/default": 100}, **FUNCTIONAL)
    for wanted in ANN, ANN, BOB:
        grants(scheduler, wanted)
    priorities, waiting = ranks(scheduler, ANN, replace(ANN, job_share=10), BOB, BOB)
    running = [priorities.running(wanted, NOW) for wanted in (ANN, BOB)]
    assert [(each.otckt, each.ftckt, each.stckt) for each in running] == [(15, 1250, 250), (0, 7500, 500)]
    assert (running[0].ntckts, running[0].share) == pytest.approx((0.18937, 0.137), abs=1e-3)
    assert [(int(each.ftckt), int(each.stckt)) for each in waiting] == [(156, 125), (2708, 166), (937, 250), (625, 166)]


def test_a_jobs_own_override_tickets_count_with_no_policy_set():
    assert served(scheduler_of(), ANN, replace(BOB, override_tickets=1)) == [2, 1]


@pytest.mark.parametrize(("divided", "order"), [(True, [1, 3, 2]), (False, [1, 2, 3])])
def test_override_tickets_are_divided_among_jobs_unless_told_otherwise(divided, order):
    scheduler = sharing(users={"ann": Entitlement(100), "bob": Entitlement(60)}, divide_override_tickets=divided)
    assert served(scheduler, ANN, ANN, BOB) == order


@pytest.mark.parametrize(("hierarchy", "first"), [("OFS", 2), ("FO", 1), ("", 1)])
def test_an_earlier_policy_decides_which_of_a_users_jobs_gets_the_later_ones_tickets(hierarchy, first):
    scheduler = sharing(users={"ann": Entitlement(fshare=1)}, hierarchy=hierarchy, **FUNCTIONAL)
    assert served(scheduler, replace(ANN, priority=10), replace(ANN, override_tickets=1))[0] == first


def test_a_deadline_adds_urgency_as_it_nears():
    urgent = replace(BOB, deadline=NOW + 3600)
    assert ranks(scheduler_of(), urgent)[1][0].dlcontr == 1000
    assert served(scheduler_of(), ANN, urgent, replace(CY, deadline=NOW - 5)) == [3, 2, 1]


def test_jobs_find_their_leaves_and_share_by_level():
    tree = {"/": 1, "/wing": 2, "/wing/ann": 3, "/wing/default": 1, "/tail": 1, "/rest": 1, "/rest/default": 5}
    scheduler = sharing(queue(slots=16), share_tickets=1, tree=tree, tree_projects=frozenset({"/wing", "/tail"}))
    jobs = [
        replace(each, project=project) for each, project in ((ANN, "wing"), (BOB, "wing"), (BOB, "tail"), (CY, "x"))
    ]
    # With no usage yet, each level goes by the square of its shares over its long-term part: by its shares.
    assert Counter(served(scheduler, *jobs, tasks=99)) == {1: 18, 2: 6, 3: 12, 4: 12}
    assert [(node.name, node.running) for node in scheduler.share_tree([]) if node.depth == 2 and node.target] == [
        ("ann", 18),
        ("bob", 6),
        ("cy", 12),
    ]


def test_catching_up_is_bounded_by_the_compensation_factor():
    def due(factor):
        scheduler = sharing(share_tickets=1, tree={"/": 1, "/ann": 1, "/bob": 9}, compensation_factor=factor)
        scheduler.set_usage({("bob", None): 8100, ("ann", None): 1})
        return scheduler.share_tree([ANN, BOB])[1].due

    assert 0.1 < due(2) < due(0)


@pytest.mark.parametrize("staggered", [False, True])
@pytest.mark.parametrize(
    ("slots", "shares"), [*((slots, (3, 1)) for slots in (1, 2, 3, 4, 10, 48)), (1, (6, 3, 1)), (7, (6, 3, 1))]
)
def test_with_endless_work_use_converges_on_the_shares(slots, shares, staggered):
    users = dict(zip((ANN, BOB, CY), shares, strict=False))
    tree = {"/": 1} | {f"/{user.owner}": share for user, share in users.items()}
    scheduler = sharing(queue(hosts=["node1"], slots=slots), share_tickets=1000, tree=tree)
    rng, usage, had, live = random.Random(slots), Counter({("ann", None): 10 * slots}), Counter(), []
    for turn in range(200 + 800 // slots):
        scheduler.set_usage(usage)
        usage = Counter({user: amount * 0.998 for user, amount in usage.items()})
        for placement in serve(scheduler, *users, tasks=slots):
            live.append((turn + rng.randint(0, 2 * staggered), list(users)[placement.job - 1], placement.grant))
        for last_turn, user, grant in live:
            usage[user.owner, None] += 1
            had[user] += turn >= 100
            if last_turn == turn:
                scheduler.release(user, grant, NOW)
        live = [run for run in live if run[0] > turn]
    assert had[ANN] / had[BOB] == pytest.approx(shares[0] / shares[1], rel=0.05)
    assert [had[user] / had.total() for user in users] == pytest.approx([s / sum(shares) for s in shares], abs=0.01)
