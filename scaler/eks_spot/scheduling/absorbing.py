"""Pending pods onto the room that a large cluster has left. As `pack`, but most nodes are passed over at a glance."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from eks_spot.model.pods import PodClass
from eks_spot.scheduling.gates import as_gates_see
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import Hop


@dataclass(slots=True)
class _Run:
    """Replicas in a row. What refuses one refuses the next."""

    place: int
    cpu: int
    memory: int
    waiting: list[Mover]
    """The next is last."""


def absorb(layout: Layout, names: Sequence[str], movers: Sequence[Mover]) -> tuple[list[Hop], list[Mover]]:
    """First fit, a node at a time. Returns the pods that are placed, and the rest."""
    alike = (list(run)[::-1] for _, run in groupby(movers, key=lambda mover: mover.likeness))
    runs = [_Run(place, *run[0].successor.pod_class.requests[:2], run) for place, run in enumerate(alike)]
    # Under a spread, a pod in one zone makes room for the next in another, so such pods take several rounds. They have
    # them first, or other pods would fill the room that they were waiting for.
    in_rounds = [run for run in runs if run.waiting[0].pod.required.spreads or run.waiting[0].pod.required.attracts]
    hops: list[Hop] = []
    while more := _round(layout, names, in_rounds):
        hops += more
    hops += _round(layout, names, [run for run in runs if run.waiting and not run.waiting[0].pod.required.spreads])
    # One of the others may be what a pod needed near.
    attracted = [run for run in runs if run.waiting and run.waiting[0].pod.required.attracts]
    while more := _round(layout, names, attracted):
        hops += more
    return hops, [mover for run in runs for mover in reversed(run.waiting)]


def _round(layout: Layout, names: Sequence[str], runs: Sequence[_Run]) -> list[Hop]:
    by_gate = defaultdict[PodClass, list[_Run]](list)
    for run in runs:
        if run.waiting:
            by_gate[as_gates_see(run.waiting[0].successor.pod_class)].append(run)
    return [hop for name in names for hop in _filled(layout, name, by_gate)] if by_gate else []


def _filled(layout: Layout, name: str, by_gate: dict[PodClass, list[_Run]]) -> list[Hop]:
    host = layout.hosts[name]
    cpu, memory = host.free.cpu, host.free.memory
    admitted = []
    for seen, runs in by_gate.items():
        small = [run for run in runs if run.cpu <= cpu and run.memory <= memory and run.waiting]
        if small and host.gate.admits(seen):
            admitted += small
    hops = []
    for run in sorted(admitted, key=lambda run: run.place):
        while run.waiting and run.cpu <= cpu and run.memory <= memory and run.waiting[-1].may_land(layout, name):
            (mover := run.waiting.pop()).move(layout, name)
            hops.append(Hop(mover, name))
            cpu, memory = cpu - run.cpu, memory - run.memory
    return hops
