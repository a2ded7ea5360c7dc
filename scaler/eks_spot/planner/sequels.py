"""Going on with a plan from one move to the next.

A move may launch a node that later ones fill. A fresh search would take that for waste, and move its pods again.
Nothing of this is stored: after a restart the search starts afresh.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from eks_spot.model.cluster import Cluster
from eks_spot.model.pods import Owner
from eks_spot.planner.draft import Draft
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.records import Move, Reason, Sequel
from eks_spot.planner.replay import Replay
from eks_spot.planner.survey import Standing

_WAITS = (Reason.COOLDOWN, Reason.UNSETTLED, Reason.BUDGET, Reason.SCALED_UP)
_PATIENCE_SECONDS = 900
# Beyond this share, another fleet may have become the cheapest.
_PRICE_CHANGE = 0.05


def of(draft: Draft, move: Move, ghosts: int) -> Sequel:
    fleet = draft.fleet
    sequel = Sequel(
        turns={tuple(node.name for node in turn.sources): turn.homes for turn in draft.turns},
        unborn=draft.unborn,
        prices={name: offer.price.weighed for name, offer in fleet.offers.items()},
        ghosts=ghosts,
        since=fleet.snapshot.now,
        kept=draft.kept,
    )
    return _advising(sequel, move, fleet)


def resumed(sequel: Sequel, fleet: Fleet, ghosts: int) -> tuple[Move | None, Sequel | None]:
    """Its next move, and what is left of it. With no move and yet a sequel, it only waits."""
    sequel = _caught_up(sequel, fleet)
    prices = ((offer.price.weighed, sequel.prices.get(name, 0)) for name, offer in fleet.offers.items())
    cooldown = max(
        (fleet.survey.settings_of(group).workload_cooldown_seconds for group in fleet.snapshot.groups), default=0
    )
    overdue = fleet.snapshot.now - sequel.since > cooldown + _PATIENCE_SECONDS
    if overdue or ghosts > sequel.ghosts or any(abs(now - then) > _PRICE_CHANGE * then for now, then in prices):
        return None, None
    waiting, empty = False, _empty_and_unplanned(sequel, fleet)
    for remove in sequel.turns:
        reasons = [fleet.blocked[name].reason for name in remove if name in fleet.blocked]
        if reasons and all(reason in _WAITS for reason in reasons):
            waiting = True
            continue
        for each in _ways_to_make(sequel, remove, empty):
            if move := Replay(fleet, remove, each.turns[remove], each.unborn).move():
                return move, _advising(each, move, fleet)
        if not waiting:
            break
    return None, sequel if waiting else None


def nodes_of(sequel: Sequel) -> set[str]:
    return {name for remove, homes in sequel.turns.items() for name in (*remove, *homes.values())}


def _empty_and_unplanned(sequel: Sequel, fleet: Fleet) -> list[Standing]:
    """A move that is given up in mid-launch leaves such nodes."""
    unplanned = (fleet.nodes[name] for name in sorted(fleet.idle - nodes_of(sequel)) if name in fleet.rooms)
    return [node for node in unplanned if not node.pods]


def _ways_to_make(sequel: Sequel, remove: tuple[str, ...], empty: Sequence[Standing]) -> Iterator[Sequel]:
    """With empty nodes in place of the turn's launches and then, as those may not take its pods, as planned."""
    stand_ins = dict[str, str]()
    for new in filter(None, map(sequel.unborn.get, dict.fromkeys(sequel.turns[remove].values()))):
        most = (1 + _PRICE_CHANGE) * sequel.prices[new.group]
        alike = (node.name for node in empty if node.group.name == new.group and node.price.weighed <= most)
        if name := next((name for name in alike if name not in stand_ins.values()), None):
            stand_ins[new.name] = name
    if stand_ins:
        yield _renamed(sequel, stand_ins)
    yield sequel


def _renamed(sequel: Sequel, real: Mapping[str, str]) -> Sequel:
    turns = {
        remove: {pod: real.get(home, home) for pod, home in homes.items()} for remove, homes in sequel.turns.items()
    }
    return replace(sequel, turns=turns)


def _advising(sequel: Sequel, move: Move, fleet: Fleet) -> Sequel:
    cluster = fleet.snapshot.cluster
    owners = {pod.key: pod.owner for name in move.remove for pod in cluster.pods_on(name)}
    awaited = {
        new: Counter(owners.get(key) for key, home in move.pods.items() if home == new.name) for new in move.launch
    }
    return replace(sequel, advised=move.remove, awaited=awaited, known=frozenset(cluster.node_named))


def _caught_up(sequel: Sequel, fleet: Fleet) -> Sequel:
    """Once the advised move has been made, the nodes that it launched go by their real names."""
    if not sequel.advised or any(_is_there(name, fleet) for name in sequel.advised):
        return sequel
    cluster, real = fleet.snapshot.cluster, dict[str, str]()
    newcomers = [node for node in fleet.nodes.values() if node.name not in sequel.known]
    for new, owners in sequel.awaited.items():
        alike = (node.name for node in newcomers if node.group.name == new.group and node.name not in real.values())
        if name := min(alike, key=lambda name: _difference(owners, name, cluster), default=None):
            real[new.name] = name
    turns = {remove: homes for remove, homes in _renamed(sequel, real).turns.items() if remove != sequel.advised}
    return replace(sequel, turns=turns, since=fleet.snapshot.now, advised=(), awaited={})


def _is_there(name: str, fleet: Fleet) -> bool:
    return (
        name in fleet.nodes
        and fleet.snapshot.members[fleet.snapshot.cluster.node_named[name].instance_id].instance.counts
    )


def _difference(owners: Mapping[Owner | None, int], node: str, cluster: Cluster) -> int:
    held = Counter(pod.owner for pod in cluster.pods_to_rehome(node))
    held.subtract(owners)
    return sum(map(abs, held.values()))
