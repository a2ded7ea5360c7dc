"""What the autoscaler's model buys for random bursts under one ranking, against the best of all orders."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace as changed

from eks_spot.model import keys
from eks_spot.model.groups import Group
from eks_spot.model.snapshot import Snapshot
from eks_spot.ranking import Rank, live_ranking, priorities_text, static_ranking
from eks_spot.scheduling.demand import Demand, unmet_demand
from eks_spot.sim.autoscaler import Autoscaler
from pulumi_eks_spot import placement
from tests.builders import EAGER, group, node, pods, snapshot

KINDS = ("mixed", "gpu", "zonal", "limited", "apart", "spread")
_ZONES = ("us-east-1a", "us-east-1b")
_SHAPES = ((2, 8), (4, 8), (4, 32), (8, 32), (16, 32), (16, 128))


class Bill(NamedTuple):
    unplaced: int
    dollars: float


def burst(kind: str, seed: int) -> Snapshot:
    random = Random(f"{kind}/{seed}")
    groups = []
    for cpu, gib in random.sample(_SHAPES, 3 if kind in ("zonal", "spread") else 5):
        for zone in _ZONES if kind in ("zonal", "spread") else _ZONES[:1]:
            price = round((0.012 * cpu + 0.0012 * gib) * random.uniform(0.75, 1.25), 4)
            most = random.choice([1, 2, 4, 100]) if kind == "limited" else 100
            name, memory = f"{cpu}x{gib}-{zone[-1]}", f"{gib * 900}Mi"
            groups.append(group(name, f"{cpu * 1000 - 100}m", price, memory=memory, zone=zone, MaxSize=most))
    pending = []
    for number in range(random.randint(1, 4)):
        millicores, rules = random.choice([250, 500, 1000, 1500, 3000, 6000]), {}
        memory, own = f"{millicores * random.choice([1, 2, 4, 7])}Mi", {"app": f"app{number}"}
        if kind == "zonal" and random.random() < 0.7:
            rules = {"nodeSelector": {keys.ZONE_LABEL: random.choice(_ZONES)}}
        elif kind == "apart" and random.random() < 0.5:
            rules = placement.one_per_node(own).spec
        elif kind == "spread" and random.random() < 0.6:
            rules = placement.spread_across_zones(own, required=True).spec
        pending += pods(random.choice([1, 2, 3, 5, 8, 13]), own["app"], f"{millicores}m", memory, **rules)
    if kind == "gpu":
        for gpus in (1, 4):
            price = round(0.4 * gpus * random.uniform(0.7, 1.3), 4)
            groups.append(group(f"{gpus}gpu", str(4 * gpus), price, memory=f"{14 * gpus}Gi", gpus=gpus))
        pending += pods(random.randint(1, 9), "model", "3", "12Gi", gpus=1)
    # A spread only counts the zones that have a node.
    full = [node(zone, group("system", "0", None, zone=zone), in_group=False) for zone in _ZONES]
    return snapshot(*full, groups=groups, pending=pending)


def bill_under(start: Snapshot, ranking: list[Rank]) -> Bill:
    """The ranking stays as it is, as when the autoscaler's loops come before the next one."""
    autoscaler, text, now = Autoscaler(new_pod_delay_seconds=0), priorities_text(ranking), start
    while scale_up := autoscaler.scale_up(now, text):
        now = _grown(now, scale_up.group, scale_up.nodes)
    return Bill(len(unmet_demand(now).movers), round(sum(each.desired * _price(now, each) for each in now.groups), 6))


def best_bill(start: Snapshot) -> Bill:
    """By brute force, over the orders in which GPU groups come last."""
    return min(bill_under(start, ranking) for ranking in _orders(start, start, []))


def _orders(start: Snapshot, now: Snapshot, chosen: list[str]) -> Iterator[list[Rank]]:
    """Only those that differ in what is bought: a group that holds no pod that is left need not be tried next."""
    demand, rest = unmet_demand(now), [each for each in start.groups if each.name not in chosen]
    options = []
    for each in rest:
        host, room = demand.layout and demand.layout.launchable[each.name], each.max_size - each.desired
        if host and (nodes := demand.copies_needed(host, room)[0]):
            options.append((each, nodes))
    plain = [(each, nodes) for each, nodes in options if each.template and not each.template.allocatable.gpus]
    for each, nodes in plain or options:
        yield from _orders(start, _grown(now, each, nodes), [*chosen, each.name])
    if not options:
        names = [*chosen, *(each.name for each in rest)]
        yield [Rank(name, len(names) - place, "") for place, name in enumerate(names)]


def _grown(now: Snapshot, grown: Group, nodes: int) -> Snapshot:
    groups = [changed(each, desired=each.desired + nodes) if each.name == grown.name else each for each in now.groups]
    return replace(now, groups=groups)


def _price(now: Snapshot, of: Group) -> float:
    return now.launch_price(of) or 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bursts", description=__doc__)
    parser.add_argument("--seeds", type=int, default=50, metavar="N")
    seeds = range(parser.parse_args().seeds)
    sys.stdout.write("Over the best order's cost: mean, worst, and the bursts in which more pods were left pending\n")
    for kind in KINDS:
        bills: dict[str, list[tuple[Bill, Bill]]] = {"live": [], "standing": [], "static": []}
        for start in (burst(kind, seed) for seed in seeds):
            best = best_bill(start)
            bills["live"].append((bill_under(start, live_ranking(start, None, EAGER)), best))
            bills["standing"].append((bill_under(start, live_ranking(start, Demand(), EAGER)), best))
            bills["static"].append((bill_under(start, static_ranking(start.groups)), best))
        cells = []
        for name, pairs in bills.items():
            over = [own.dollars / best.dollars - 1 for own, best in pairs if best.dollars and own[0] == best[0]]
            short = sum(own.unplaced > best.unplaced for own, best in pairs)
            cells.append(f"{name} {fmean(over):5.1%} {max(over):4.0%} {short}")
        sys.stdout.write(f"{kind:8} {'   '.join(cells)}\n")


if __name__ == "__main__":
    main()
