"""Which nodes are outdated, and which launch template versions can be trusted to replace them."""

from collections.abc import Iterable

from eks_spot.model import keys
from eks_spot.model.groups import Group
from eks_spot.model.pool_rooms import PoolRooms
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Phase
from eks_spot.planner.flaws import flaw
from eks_spot.planner.records import Outdated


def outdated_nodes(snapshot: Snapshot, settings: Settings) -> dict[str, Outdated]:
    """By name. Those that AWS rolls, and those on their way out, are left out."""
    now, roll, found = snapshot.now, snapshot.state.roll, {}
    hints = {hint.instance_id: hint.at for hint in snapshot.state.hints if hint.instance_id not in roll.fresh}
    known_since = {(cohort.group, cohort.launched_from): cohort.since for cohort in roll.cohorts}
    for group in snapshot.groups:
        own = settings.with_pool_if_readable(group.settings)
        for instance in () if group.rolled_by_aws else group.instances:
            behind, hinted = group.has_outgrown(instance), own.replace_on_rebalance and instance.id in hints
            node = snapshot.cluster.node_of_instance.get(instance.id) if behind or hinted else None
            if not (node and instance.counts) or keys.SYSTEM_LABEL in node.labels or instance.id in snapshot.doomed:
                continue
            if behind and (own.replace_outdated or not hinted):
                origin, why = instance.launched_from, f"from {instance.launched_from}, not {group.launches_from}"
                since = known_since.get((group.name, origin), known_since.get(("", ""), now))
            else:
                origin, why, since = "", "AWS has given a rebalance hint", hints[instance.id]
            wanted = hinted or own.replace_outdated
            found[node.name] = Outdated(
                node=node.name,
                group=group.name,
                launched_from=origin,
                hinted=hinted,
                wanted=wanted,
                why=why,
                since=since,
                overdue=wanted and 0 < settings.outdated_overdue_seconds <= now - since,
            )
    return found


def proven_versions(snapshot: Snapshot) -> set[str]:
    """Those of the groups' present versions of which a node is usable, or has been."""
    remembered = set(snapshot.state.roll.proven)
    return {
        version
        for group in snapshot.groups
        if (version := group.launches_from) and (version in remembered or _has_a_usable_node(snapshot, group))
    }


def is_stopped(snapshot: Snapshot, group: Group) -> bool:
    stop = snapshot.state.roll.stop
    return stop is not None and group.launches_from in stop.versions


def awaiting_the_roll(outdated: Iterable[Outdated], snapshot: Snapshot) -> frozenset[str]:
    """The nodes that no move should fill, as their pods would move twice.

    Not those whose roll has stopped, or whose pool is full: there, consolidation has nowhere else to go.
    """
    wanted = [each for each in outdated if each.wanted]
    groups = (snapshot.group_named[name] for name in {each.group for each in wanted})
    rolling = {
        group.name for group in groups if not (is_stopped(snapshot, group) or _is_in_a_full_pool(snapshot, group))
    }
    return frozenset(each.node for each in wanted if each.group in rolling)


def _has_a_usable_node(snapshot: Snapshot, group: Group) -> bool:
    """A move's new node has yet to show that it stays so."""
    move = snapshot.state.move
    too_new = move.newcomers if move and (move.is_probe or move.phase in (Phase.LAUNCHING, Phase.OPENING)) else ()
    current = (each.id for each in group.instances if each.launched_from == group.launches_from)
    return any(each not in too_new and not flaw(snapshot, group, each) for each in current)


def _is_in_a_full_pool(snapshot: Snapshot, group: Group) -> bool:
    pool = [each for each in snapshot.groups if each.kin == group.kin]
    return not PoolRooms(pool).nodes_for(group) or all(each.desired >= each.max_size for each in pool)
