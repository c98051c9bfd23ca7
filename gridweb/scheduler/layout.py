"""Numbers the cluster's parts, so that a resource is one column of values.

A *place* is anything that can offer a resource. Its *level* says what it is: the global host, a host or a queue
instance. A column has one value for each place, NaN where there is none; a mask has one truth for each instance.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridweb.scheduler.model import Cluster, Host, QueueInstance

Column = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]
Cells = Any  # a memoryview of a column, through which single values are read and written much faster
Places = tuple[int, int, int]  # by level

GLOBAL, HOST, QUEUE = LEVELS = (0, 1, 2)
LEVEL_LETTERS = "ghq"
NOWHERE = 1  # the place of hosts and instances that have left the configuration; the global host's is 0
FIRST_HOST = 2


class Layout:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        # An instance's index is the last key of every order.
        self.instances = sorted(cluster.instances, key=lambda each: (each.seq_no, each.queue, each.host))
        self.indexes = {(each.queue, each.host): index for index, each in enumerate(self.instances)}
        self.hosts = {each.host: Host(each.host) for each in self.instances if each.host not in cluster.hosts}
        self.hosts.update(cluster.hosts)
        self.host_places = {name: place for place, name in enumerate(self.hosts, FIRST_HOST)}
        self.first_instance = FIRST_HOST + len(self.hosts)
        self.holders: list[Host | QueueInstance] = [cluster.global_host, Host(""), *self.hosts.values()]
        self.holders += self.instances
        self.spans = (slice(0, 1), slice(FIRST_HOST, self.first_instance), slice(self.first_instance, None))
        self.places: list[Places] = [
            (0, self.host_places[each.host], place) for place, each in enumerate(self.instances, self.first_instance)
        ]
        self._located = dict(zip(self.indexes, self.places, strict=True))
        self.places_at: Indexes = np.array(self.places, np.intp).reshape(-1, len(LEVELS)).T.copy()  # level, instance
        self.on_host: list[list[int]] = [[] for _ in range(self.first_instance)]
        self.pe_masks = {name: self.mask() for name in cluster.pes}
        for index, instance in enumerate(self.instances):
            self.on_host[self.places[index][HOST]].append(index)
            for name in instance.pes & cluster.pes.keys():
                self.pe_masks[name][index] = True
        self.batch = np.array([each.batch for each in self.instances], bool)
        self.interactive = np.array([each.interactive for each in self.instances], bool)
        queue_numbers = {name: number for number, name in enumerate(cluster.queues)}
        self.queue_numbers = np.array([queue_numbers[each.queue] for each in self.instances], np.intp)
        by_seq_no = cluster.policy.queue_sort_method == "seqno"
        # What instances are sorted by before their hosts' load.
        self.tiers = np.array([each.seq_no * by_seq_no for each in self.instances], np.intp)

    def column(self) -> Column:
        return np.full(len(self.holders), np.nan)

    def mask(self, indexes: Iterable[int] = ()) -> Mask:
        mask = np.zeros(len(self.instances), bool)
        if indexes:
            mask[list(indexes)] = True
        return mask

    def locate(self, queue: str, host: str) -> Places:
        return self._located.get((queue, host)) or (0, self.host_places.get(host, NOWHERE), NOWHERE)

    def levels_of(self, column: Column) -> tuple[int, ...]:
        return tuple(level for level in LEVELS if not np.isnan(column[self.spans[level]]).all())

    def under(self, flags: Mask) -> Mask:
        """From a truth for each place, the instances for which it holds at any level."""
        mask: Mask = flags[self.first_instance :] | flags.take(self.places_at[HOST])
        if flags[0]:
            mask.fill(True)
        return mask

    def names(self, mask: Mask) -> list[str]:
        names, order = self._in_order_of_name
        chosen: list[str] = names[mask[order]].tolist()
        return chosen

    @cached_property
    def _in_order_of_name(self) -> tuple[NDArray[np.object_], Indexes]:
        names = np.array([each.name for each in self.instances], object)
        order = names.argsort()
        return names[order], order
