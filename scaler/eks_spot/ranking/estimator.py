"""How many nodes of one group the autoscaler would buy, and for which pods: first fit, the largest pods first."""

from collections.abc import Sequence
from typing import NamedTuple

from eks_spot.ranking.lots import Lot
from eks_spot.scheduling.demand import estimator_score
from eks_spot.scheduling.hosts import Host

Counts = tuple[int, ...]
"""Pods, for each lot."""


class Estimate(NamedTuple):
    nodes: int
    placed: tuple[tuple[int, int], ...]
    """Lots by their index, each with how many of its pods."""


class Estimator:
    """Groups that differ only in price or zone mostly ask the same question, so it keeps its answers."""

    def __init__(self, lots: Sequence[Lot], hosts: Sequence[Host]) -> None:
        self.work = 0
        """Steps so far. A search is limited by these, not by seconds, so that it always gives the same order."""
        self._flat = [(*lot.requests[:4], lot.per_node, lot.marks, lot.shuns) for lot in lots]
        self._rooms = {host.name: host.free for host in hosts}
        self._answers: dict[object, Estimate] = {}
        self._orders = {
            host.name: sorted(
                (index for index, lot in enumerate(lots) if host.name in lot.groups),
                key=lambda index: -estimator_score(lots[index].requests, host),
            )
            for host in hosts
        }

    def estimate(self, group: str, left: Counts, limit: int) -> Estimate:
        order = self._orders.get(group, ())
        self.work += 4 + len(order) // 4
        if not (waiting := tuple([(index, left[index]) for index in order if left[index]])):
            return Estimate(0, ())
        room = self._rooms[group]
        known = self._answers.get((room, waiting))
        if known is None or known.nodes > limit:
            known = self._answers.get((room, waiting, limit))
        if known is None:
            known = self._packed(room, waiting, limit)
            self._answers[(room, waiting) if known.placed == waiting else (room, waiting, limit)] = known
        return known

    def _packed(self, room: Sequence[int], waiting: Sequence[tuple[int, int]], limit: int) -> Estimate:
        nodes, left = 0, dict(waiting)
        while left and nodes < limit:
            self.work += 4 + len(left)
            pattern = self._filled(room, left)
            repeats = min(limit - nodes, *[left[index] // count for index, count in pattern])
            nodes += repeats
            for index, count in pattern:
                left[index] -= repeats * count
                if not left[index]:
                    del left[index]
        return Estimate(nodes, tuple([(index, count - left.get(index, 0)) for index, count in waiting]))

    def _filled(self, room: Sequence[int], left: dict[int, int]) -> list[tuple[int, int]]:
        """What one node takes. The innermost step, so it is written out."""
        free_cpu, free_memory, free_storage, free_gpus, slots = room
        present = shunned = 0
        pattern, flat = [], self._flat
        for index, count in left.items():
            cpu, memory, storage, gpus, per_node, marks, shuns = flat[index]
            if cpu > free_cpu or memory > free_memory or marks & shunned or shuns & present:
                continue
            if taken := min(
                count,
                per_node,
                slots,
                free_cpu // cpu if cpu else count,
                free_memory // memory if memory else count,
                free_storage // storage if storage else count,
                free_gpus // gpus if gpus else count,
            ):
                pattern.append((index, taken))
                free_cpu -= taken * cpu
                free_memory -= taken * memory
                free_storage -= taken * storage
                free_gpus -= taken * gpus
                slots -= taken
                present |= marks
                shunned |= shuns
        return pattern
