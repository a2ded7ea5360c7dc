"""The words for an outdated node that no move replaces."""

from dataclasses import replace

from eks_spot.model.groups import Group
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.limits import pool_limits, size_limit
from eks_spot.planner.objections import ends_in, pool_of
from eks_spot.planner.offers import is_steady
from eks_spot.planner.records import NOTHING_TO_DO, Kept, Outdated, Reason
from eks_spot.planner.survey import Standing


def described(kept: Kept, outdated: Outdated) -> Kept:
    return replace(kept, detail=f"it is outdated{' and overdue' if outdated.overdue else ''}, but {kept.detail}")


def why_no_replacement(fleet: Fleet, node: Standing) -> Kept:
    """For one that nothing blocks. Its own group should have served, so that is what is explained."""
    group, limits = node.group, fleet.limits
    if claim := fleet.claimed.get(node.name):
        return claim
    causes = {**dict.fromkeys(pool_limits(group), pool_of(group)), size_limit(group): f"group {group.name}"}
    for (limit, cause), unit in zip(causes.items(), ("", " vCPUs", " GPUs", ""), strict=True):
        if limits.passed_by({limit: limits.stocks_of(group).get(limit, 0)}):
            detail = f"{cause} is at its maximum of {limits.most(limit)}{unit}, and new nodes come before old ones go"
            return Kept(node.name, Reason.AT_MAXIMUM, detail, cause=cause)
    if group.name not in fleet.survey.every_offer:
        reason, detail, fix = _why_no_launch(group, fleet.snapshot)
        return Kept(node.name, reason, detail, cause=f"group {group.name}", fix=fix)
    if limits.passed_by_launching([group]):
        return Kept(node.name, Reason.SHORTAGE, "its pool has a spot node on trial", cause=pool_of(group))
    detail = f"its pods would fit neither on a new node of {group.name} nor on others that are up to date"
    return Kept(node.name, Reason.NO_ROOM, detail)


def waiting_for_its_group(node: Standing) -> Kept:
    reason, detail, fix = _changing_size(node.group)
    return Kept(node.name, reason, detail, cause=f"group {node.group.name}", fix=fix)


def _changing_size(group: Group) -> tuple[Reason, str, str]:
    return Reason.SCALED_UP, f"{group.name} is changing size", f"{NOTHING_TO_DO}it ends once its nodes have joined"


def _why_no_launch(group: Group, snapshot: Snapshot) -> tuple[Reason, str, str]:
    if backoff := snapshot.group_backoff(group):
        return Reason.BACKED_OFF, f"a launch has failed: {backoff.why}", ends_in(backoff.until - snapshot.now)
    if setback := snapshot.setback(group):
        return Reason.SHORTAGE, setback.why, ""
    if len(group.zones) != 1:
        return Reason.NO_ROOM, f"no move launches from {group.name}, which spans zones", "use a group for each zone"
    if not group.template:
        fix = "give the group the autoscaler's template tags for cpu, memory and pods"
        return Reason.NO_ROOM, f"the tags of {group.name} do not describe its nodes", fix
    if not is_steady(snapshot, group):
        return _changing_size(group)
    return Reason.NO_ROOM, f"{group.name} has no scale-in protection", "protect the group's instances from scale-in"
