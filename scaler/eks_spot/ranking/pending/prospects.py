"""Follows the autoscaler's loop for one pod: the room that there is, then the groups, then the expanders."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import yaml
from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.durations import duration_text
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.model.signs import Signs
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.tiers import Tiers
from eks_spot.ranking.expander import is_ranked, level_of
from eks_spot.ranking.failing import with_failures
from eks_spot.ranking.pending.choice import choice_for
from eks_spot.ranking.pending.fits import as_sampled, fits_of
from eks_spot.ranking.pending.records import Choice, Fit, Outcome, Priorities, Prospects, Reason
from eks_spot.scheduling.demand import Demand, add_booting_nodes, unmet_demand
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover

_UNHEEDED = {
    Reason.POOL_LIMIT: "its pool's limit only holds an autoscaler that has a CapacityQuota for it",
    Reason.FAILING: "the autoscaler only passes it over once a request of its own has failed",
}


def prospects_of(pod: Pod, snapshot: Snapshot, signs: Signs) -> Prospects:
    """The pod is on no node."""
    snapshot = with_failures(snapshot, signs)
    tiers, standing, fault = _read(snapshot.priorities)
    seen = dataclasses.replace(snapshot, groups=[_as_seen(group, snapshot) for group in snapshot.groups])
    layout = Layout(seen.cluster, seen.groups)
    coming = add_booting_nodes(layout, seen)
    running = layout.feasible(pod, seen.nodes_taking_pods())
    booting = Counter(coming[name] for name in layout.feasible(pod, coming))

    # Which of a workload's replicas gets the room that there is, nobody can say.
    is_alike, demand = partial(_are_alike, pod), unmet_demand(seen)
    unmet = sum(is_alike(mover.pod) for mover in demand.movers)
    is_booked = any(is_alike(each) for pods in demand.booked.values() for each in pods)
    if unmet and demand.layout:
        due = [each for each in demand.movers if is_alike(each.pod) or not _delay(each.pod, snapshot.now)]
        layout, demand = demand.layout, dataclasses.replace(demand, movers=due)
    else:
        demand = Demand([Mover.of(layout, pod, pod)], layout)

    fits = fits_of(pod, snapshot, layout, tiers)
    options = [fit.group for fit in fits if fit.is_option]
    choice = choice_for(is_alike, demand, seen, tiers) if options and not pod.goes_with_node else None
    if tiers and options and not any(is_ranked(group, tiers) for group in options):
        standing = Priorities.UNMATCHED
    if pod.goes_with_node:
        outcome = Outcome.IGNORED
    elif unmet:
        outcome = Outcome.SCALE_UP if choice else Outcome.NO_GROUP
    else:
        outcome = Outcome.BOOTING_NODE if is_booked else Outcome.RUNNING_NODE

    doubts = list(_about_the_pod(pod, snapshot, outcome, unmet, has_room=bool(running or booting)))
    if unmet:
        doubts += [f"The autoscaler {signs.ailment}; see eks-spot doctor"] if signs.ailment else []
        doubts += _about_the_groups([fit for fit in fits if fit.group.name not in signs.backoffs], choice, tiers)
    return Prospects(
        outcome=outcome,
        running=tuple(sorted(running)),
        booting=booting,
        fits=tuple(fits),
        priorities=standing,
        priorities_fault=fault,
        choice=choice,
        doubts=tuple(doubts),
    )


def _read(text: str | None) -> tuple[Tiers | None, Priorities, str]:
    if text is None:
        return None, Priorities.MISSING, ""
    if not text:
        return None, Priorities.INVALID, f"its key {keys.PRIORITY_KEY} is missing or empty"
    try:
        return Tiers.parse(text), Priorities.USED, ""
    except BadInput as error:
        # Of a priority that is written twice, the autoscaler takes the last.
        with suppress(BadInput, yaml.YAMLError, RecursionError, ValueError):
            return Tiers.of(yaml.safe_load(text)), Priorities.USED, ""
        return None, Priorities.INVALID, str(error)


def _as_seen(group: Group, snapshot: Snapshot) -> Group:
    """What a failing group has been asked for will not come, and the autoscaler soon withdraws the request."""
    seen = as_sampled(group, snapshot)
    return replace(seen, desired=min(group.desired, len(group.members))) if group.halted else seen


def _are_alike(pod: Pod, other: Pod) -> bool:
    same_rules = (other.pod_class, other.required) == (pod.pod_class, pod.required)
    return same_rules and (other.owner or other.uid) == (pod.owner or pod.uid)


def _delay(pod: Pod, now: float) -> float:
    return max(0, pod.created_at + pod.scale_up_delay - now) if pod.scale_up_delay else 0


def _about_the_pod(pod: Pod, snapshot: Snapshot, outcome: Outcome, unmet: int, *, has_room: bool) -> Iterator[str]:
    if unjudged := pod.pod_class.unjudged:
        yield f"The pod has {unjudged}, which this answer leaves out"
    elif unmet and has_room:
        alike = sum(_are_alike(pod, each) for each in snapshot.cluster.pending_pods)
        short = (
            f"{unmet} of its workload's {alike} pending pods" if alike > 1 else "it, if other pending pods come first"
        )
        yield f"The room that there is leaves out {short}, so it may get a place without a new node"
    if outcome is Outcome.RUNNING_NODE and pod.unschedulable:
        yield f"The scheduler has refused it all the same; see kubectl describe pod -n {pod.namespace} {pod.name}"
    if outcome is Outcome.SCALE_UP and (delay := _delay(pod, snapshot.now)):
        yield f"Its annotation {keys.SCALE_UP_DELAY} holds the autoscaler off for another {duration_text(round(delay))}"


def _about_the_groups(fits: Sequence[Fit], choice: Choice | None, tiers: Tiers | None) -> Iterator[str]:
    """Only of those that could change the choice."""
    chosen = [level_of(fit.group, tiers) for fit in fits if choice and fit.group.name in choice.groups]
    if not choice and any(fit.is_option for fit in fits):
        yield "The groups that fit it reach their limits with other pending pods, which the expander serves first"
    alike: dict[str, list[str]] = {}
    for fit in fits:
        reasons = [each.reason for each in fit.obstacles]
        if Reason.MAX_SIZE in reasons or (chosen and level_of(fit.group, tiers) < chosen[0]):
            continue
        if doubt := _UNHEEDED[reasons[0]] if reasons and not fit.misfits else fit.doubt:
            alike.setdefault(doubt, []).append(fit.group.name)
    for doubt, (first, *others) in alike.items():
        yield f"{first}{f' and {len(others)} more' if others else ''}: {doubt}"
