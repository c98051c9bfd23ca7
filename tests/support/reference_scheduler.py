"""A plain, slow scheduler: it keeps only the list of live runs, and tries each slot by counting everything anew."""

import math
import operator
from collections import Counter
from fnmatch import fnmatchcase
from fractions import Fraction

from msgspec.structs import replace

from gridweb.scheduler.types import HostStatus

RELATIONS = {"==": operator.eq, "EXCL": operator.eq, "<=": operator.le, ">=": operator.ge}
MEMORY = "memory"
G = 2**30


def exact(number):
    return Fraction(str(number)) if number % 1 else int(number)


class Reference:
    def __init__(self, cluster):
        self.cluster = cluster
        self.policy = cluster.policy
        self.statuses = {}
        self.closed = {}
        self.runs = []  # (demand, pe, {instance name: slots} with the master first, started)
        self.instances = {each.name: each for each in cluster.instances}
        self.now = 0
        self.pe = None  # the one being tried

    def status(self, host):
        return self.statuses.get(host, HostStatus({}, heard=False))

    def holders(self, instance):
        return self.cluster.global_host, self.cluster.hosts[instance.host], instance

    def amounts(self, demand):
        hard = dict(demand.hard)
        consumed = {name: value for name, value in hard.items() if self.cluster.complexes[name].consumable != "NO"}
        return {"ram": G} | consumed | {"slots": 1, MEMORY: max(hard.get("mem_free", 0), hard.get("h_rss", 0))}

    def used(self, name, holder, runs):
        per = "YES" if name == MEMORY else self.cluster.complexes[name].consumable
        total = 0
        for demand, _, shares, _ in runs:
            seen = []
            for instance_name, slots in shares.items():
                instance = self.instances[instance_name]
                if holder.name in ("global", instance.host, instance_name):
                    times = {"YES": slots, "JOB": not seen, "HOST": instance.host not in seen}[per]
                    total += exact(self.amounts(demand).get(name, 0)) * times
                seen.append(instance.host)
        return total

    def capacities(self, holder):
        found = {k: v for k, v in holder.offer.values.items() if self.cluster.complexes[k].consumable != "NO"}
        if holder.name in self.instances:
            found["slots"] = holder.slots
        elif "mem_total" in self.status(holder.name).load:
            found[MEMORY] = self.status(holder.name).load["mem_total"]
        return found

    def overbooked(self, holder, runs):
        for name, capacity in self.capacities(holder).items():
            if name == "excl":
                there = [run for run in runs if self.used("slots", holder, [run])]
                if len(there) > 1 and any(dict(run[0].hard).get("excl") for run in there):
                    return True
            elif self.used(name, holder, runs) > exact(capacity):
                return True
        return False

    def lets_through(self, scope, name):
        lists = self.cluster.host_groups | {f"@{key}": users for key, users in self.cluster.access_lists.items()}

        def among(entries):
            return name and any(fnmatchcase(name, entry) or name in lists.get(entry, ()) for entry in entries)

        return not among(scope.barred) and (not scope.listed or among(scope.listed))

    def quota_limits(self, demand, pe, instance):
        """Each limit that applies there, with the counter that it is kept in and its value."""
        names = {"users": demand.owner, "projects": demand.project, "pes": pe}
        names |= {"queues": instance.queue, "hosts": instance.host}
        for rules in self.cluster.quota_sets:
            matching = (r for r in rules if all(self.lets_through(s, names[kind]) for kind, s in r.scopes.items()))
            if rule := next(matching, None):
                counter = tuple(names[kind] for kind, scope in rule.scopes.items() if scope.apart)
                load = self.status(instance.host).load
                for limit in rule.limits:
                    value = sum(
                        exact(weight) * (load.get(name, math.inf) if name else 1) for name, weight in limit.terms
                    )
                    yield limit, counter, value

    def over_quota(self, runs):
        """The counters that are."""
        used, over = Counter(), set()
        for demand, pe, shares, _ in runs:
            seen = []
            for name, slots in shares.items():
                instance = self.instances[name]
                for limit, counter, value in self.quota_limits(demand, pe, instance):
                    resource, per = limit.attribute.name, limit.attribute.consumable
                    if per == "NO":
                        used[limit, counter] = dict(demand.hard).get(resource, 0)
                    else:
                        times = {"YES": slots, "JOB": not seen, "HOST": instance.host not in seen}[per]
                        used[limit, counter] += exact(self.amounts(demand).get(resource, 0)) * times
                    if used[limit, counter] > value:
                        over.add((limit, counter))
                seen.append(instance.host)
        return over

    def is_subordinated(self, instance):
        superiors = (each for each in self.cluster.instances if each.host == instance.host)
        return any(
            self.used("slots", each, self.runs) >= (each.subordinates[instance.queue] or max(each.slots, 1))
            for each in superiors
            if instance.queue in each.subordinates
        )

    def load(self, name, host):
        value = self.status(host).load.get(name)
        if value is None or isinstance(value, str):
            return value
        value = exact(value) * exact(self.cluster.hosts[host].load_scaling.get(name, 1))
        step = Fraction(exact(self.policy.load_adjustments.get(name, 0)))
        if name.startswith("np_"):
            step /= int(self.status(host).load.get("num_proc", 1))
        for _, _, shares, started in self.runs if step else ():
            slots = sum(slots for each, slots in shares.items() if self.instances[each].host == host)
            weight = max(1 - Fraction(int(self.now) - int(started), self.policy.load_adjustment_decay_time), 0)
            value += step * slots * weight * (1 if self.cluster.complexes[name].relation == ">=" else -1)
        return value

    def values(self, name, instance):
        own = {"hostname": instance.host, "qname": instance.queue, "h_rt": math.inf, "h_rss": math.inf}
        found = [holder.offer.values.get(name) for holder in self.holders(instance)]
        found += [(own | dict(instance.attributes)).get(name), self.load(name, instance.host)]
        return [value for value in found if value is not None]

    def meets(self, name, wanted, instance):
        attribute, values = self.cluster.complexes[name], self.values(name, instance)
        if name == "slots" or (attribute.consumable != "NO" and values):
            return True
        if isinstance(wanted, str):
            return bool(values) and all(fnmatchcase(value.lower(), wanted.lower()) for value in values)
        return bool(values) and all(RELATIONS[attribute.relation](wanted, value) for value in values)

    def admits(self, access, demand):
        lists = {name for name, members in self.cluster.access_lists.items() if demand.owner in members}
        user = not lists & access.barred_users and (not access.users or lists & access.users)
        return user and (not access.projects or demand.project in access.projects)

    def is_open(self, instance):
        thresholds = instance.load_thresholds.items()
        alarm = any((load := self.load(name, instance.host)) is None or load >= limit for name, limit in thresholds)
        closed = (instance.queue, instance.host) in self.closed or self.is_subordinated(instance)
        return self.status(instance.host).heard and not closed and not alarm

    def suits(self, demand, instance, master):
        patterns = (master and demand.master_queues) or demand.queues or ("*",)
        asked = [(k, v) for k, v in demand.hard if master or self.cluster.complexes[k].consumable != "JOB"]
        return (
            any(fnmatchcase(instance.name, pattern) for pattern in patterns)
            and (instance.interactive if demand.immediate else instance.batch or demand.pe)
            and all(self.admits(holder.access, demand) for holder in self.holders(instance))
            and self.status(instance.host).only_user in (None, demand.owner)
            and all(self.meets(name, value, instance) for name, value in asked)
            and ("secret" in dict(demand.hard) or not self.values("secret", instance))
        )

    def misses(self, demand, instance):
        return sum(not self.meets(name, value, instance) for name, value in demand.soft)

    def host_load(self, host):
        total = 0
        for name, weight in self.policy.load_formula:
            if name == "slots":
                holder = self.cluster.hosts[host]
                value = holder.offer.values["slots"] - self.used("slots", holder, self.runs)
            elif (value := self.load(name, host)) is None:
                return math.inf
            total += exact(weight) * value
        return total

    def tier(self, instance):
        return instance.seq_no if self.policy.queue_sort_method == "seqno" else 0

    def in_order(self, demand):
        def key(each):
            return self.misses(demand, each), self.tier(each), self.host_load(each.host), each.seq_no, each.name

        return sorted(filter(self.is_open, self.cluster.instances), key=key)

    def plus(self, demand, shares, instance, slots=1, from_level=0):
        """`shares` with more slots on this instance, or None if they do not fit."""
        more = shares | {instance.name: shares.get(instance.name, 0) + slots}
        runs = [*self.runs, (demand, self.pe, more, self.now)]
        if self.cluster.quota_sets and not from_level and self.over_quota(runs):
            return None
        return None if any(self.overbooked(holder, runs) for holder in self.holders(instance)[from_level:]) else more

    def place(self, demand):
        if 0 < self.policy.maxujobs <= sum(run[0].owner == demand.owner for run in self.runs):
            return None
        self.pe = None
        if not demand.pe:
            slots = int(dict(demand.hard).get("slots", 1))
            suited = (each for each in self.in_order(demand) if self.suits(demand, each, master=True))
            return next(((None, shares) for each in suited if (shares := self.plus(demand, {}, each, slots))), None)
        found = []
        for name, pe in sorted(self.cluster.pes.items()):
            if fnmatchcase(name, demand.pe) and self.admits(pe.access, demand):
                left = pe.slots - sum(sum(run[2].values()) for run in self.runs if run[1] == name)
                self.pe, ((low, high),) = name, demand.pe_slots
                groups = self.groups(demand, pe)
                choices = [groups, self.on_roomiest(demand, groups)] if pe.name in ("fill", "spread") else [groups]
                counts = range(min(high, left), low - 1, -1)
                tries = (self.spread(demand, pe, choice, count) for count in counts for choice in choices)
                if shares := next(filter(None, tries), None):
                    missed = max(self.misses(demand, self.instances[each]) for each in shares)
                    found.append((-sum(shares.values()), missed, name, shares))
        return min(found)[2:] if found else None

    def groups(self, demand, pe):
        """Lists of hosts, each a list of (instance, may be master, may be slave)."""
        candidates = []
        for each in self.in_order(demand):
            master = self.suits(demand, each, master=True) and self.plus(demand, {}, each)
            slave_only = replace(demand, hard=tuple(request for request in demand.hard if request[0] != "lic"))
            slave = self.suits(demand, each, master=False) and self.plus(slave_only, {}, each)
            if pe.name in each.pes and (master or slave):
                candidates.append((each, master, slave))
        groups = {}
        for candidate in candidates:
            instance = candidate[0]
            tier = min(self.tier(other) for other, _, _ in candidates if other.queue == instance.queue)
            groups.setdefault((self.misses(demand, instance), tier), {}).setdefault(instance.host, []).append(candidate)
        return [list(groups[key].values()) for key in sorted(groups)]

    def on_roomiest(self, demand, groups):
        """The groups, cut down to as many hosts as the global per-host consumable allows."""
        everywhere, amount = self.cluster.global_host, dict(demand.hard).get("disk")
        flat = [candidate for group in groups for on_host in group for candidate in on_host]
        if not amount or "disk" not in everywhere.offer.values or not any(master for _, master, _ in flat):
            return []
        allowed = (everywhere.offer.values["disk"] - self.used("disk", everywhere, self.runs)) // amount

        def room(host):
            slave_only = replace(demand, hard=tuple(request for request in demand.hard if request[0] != "lic"))
            shares = {}
            for instance, _, slave in (candidate for candidate in flat if candidate[0].host == host):
                for _ in range(instance.slots if slave else 1):
                    shares = self.plus(slave_only, shares, instance, from_level=1) or shares
            return sum(shares.values())

        by_room = sorted(flat, key=lambda candidate: -room(candidate[0].host))
        master = next(candidate for candidate in by_room if candidate[1])
        hosts = list(dict.fromkeys(candidate[0].host for candidate in [master, *by_room]))[:allowed]
        return [[on_host for on_host in group if on_host[0][0].host in hosts] for group in groups]

    def fill(self, demand, shares, candidates, total):
        for instance, _, slave in candidates:
            while slave and sum(shares.values()) < total and (more := self.plus(demand, shares, instance)):
                shares = more
        return shares

    def spread(self, demand, pe, groups, count):
        flat = [candidate for group in groups for on_host in group for candidate in on_host]
        master = next((candidate for candidate in flat if candidate[1]), None)
        if master is None:
            return None
        shares = {master[0].name: 1}
        if pe.allocation_rule == "$fill_up":
            shares = self.fill(demand, shares, flat, count)
        elif pe.allocation_rule == "$round_robin":
            for group in groups:
                for turn in range(count):
                    for on_host in group:
                        if turn or master not in on_host:
                            shares = self.fill(demand, shares, on_host, min(sum(shares.values()) + 1, count))
        else:
            size = count if pe.allocation_rule == "$pe_slots" else pe.allocation_rule
            shares = self.whole_host(demand, {}, flat, size)
            while shares and sum(shares.values()) < count:
                shares = self.whole_host(demand, shares, flat, size)
        return shares if shares and sum(shares.values()) == count else None

    def whole_host(self, demand, shares, flat, size):
        total = sum(shares.values()) + size
        for position, (instance, _, _) in enumerate(flat, 1):
            if all(self.instances[name].host != instance.host for name in shares):
                on_host = [candidate for candidate in flat[:position] if candidate[0].host == instance.host]
                start = shares or next(({each.name: 1} for each, master, _ in on_host if master), None)
                if start and sum((more := self.fill(demand, start, on_host, total)).values()) == total:
                    return more
        return None

    def urgency(self, demand, slots, since):
        rate = 1000 + sum(
            self.cluster.complexes[name].urgency * value for name, value in demand.hard if name in ("rush", "lic")
        )
        deadline = demand.deadline and self.policy.weight_deadline / max(int(demand.deadline - self.now), 1)
        return rate * slots + self.policy.weight_waiting_time * int(self.now - since) + (deadline or 0)

    def tickets(self, demand, active, waits):
        """Override and functional tickets, given all demands that count as active."""
        sharing, total = self.cluster.sharing, demand.override_tickets
        kinds = {"user": (sharing.users, "owner"), "project": (sharing.projects, "project")}
        names = {kind: {getattr(each, field) for each in active} for kind, (_, field) in kinds.items()}
        shares = {kind: sum(e.fshare for name, e in kinds[kind][0].items() if name in names[kind]) for kind in kinds}
        weights = sum(weight for kind, weight in sharing.weights.items() if waits or shares.get(kind))
        for kind, (entitled, field) in kinds.items():
            if own := entitled.get(getattr(demand, field)):
                jobs = waits + sum(getattr(run[0], field) == getattr(demand, field) for run in self.runs)
                part = own.fshare and sharing.weights[kind] / weights * own.fshare / shares[kind]
                total += (own.oticket + sharing.functional_tickets * part) / jobs
        return total

    def plan(self, waiting, now, limit):
        """`waiting` is a list of (demand, job). Returns (job id, pe, shares) for each task placed."""
        self.now = now

        def urgency(demand, job):
            slots = demand.pe_slots[0][0] if demand.pe else dict(demand.hard).get("slots", 1)
            return self.urgency(demand, slots, job.submitted)

        oldest = dict(sorted(waiting, key=lambda each: each[1].submitted, reverse=True))
        urgencies = [urgency(*each) for each in oldest.items()]
        urgencies += [self.urgency(run[0], sum(run[2].values()), run[3]) for run in self.runs]
        low, high = min(urgencies, default=0), max(urgencies, default=0)

        running = [run[0] for run in self.runs]
        active = [*running, *oldest]
        most = max([0, *(self.tickets(each, running, 0) for each in running)])
        most = max([most, *(self.tickets(each, active, 1) for each in oldest)])

        def rank(each):
            nurg = max((urgency(*each) - low) / (high - low), 0) if high > low else 0.5
            ntckts = self.tickets(each[0], active, 1) / most if most else 0.5
            priority = (each[0].priority + 1024) / 2048 + 0.1 * nurg + self.policy.weight_ticket * ntckts
            return -round(priority, 12), each[1].submitted, each[1].id

        placed = []
        tasks = [(demand, job) for demand, job in waiting for _ in range(job.tasks)]
        while tasks and len(placed) < limit:
            demand, job = min(tasks, key=rank)
            tasks.remove((demand, job))
            if found := self.place(demand):
                self.runs.append((demand, *found, now))
                placed.append((job.id, found[0], list(found[1].items())))
            else:
                tasks = [task for task in tasks if task[1] != job]
        return placed
