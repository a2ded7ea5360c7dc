"""What a plan leaves out, and where it counts on more, or on less, than a running scaler would."""

from collections.abc import Callable, Iterator

from eks_spot.model import keys
from eks_spot.model.groups import Group
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner import Plan, Reason
from eks_spot.report.prose import counted, some_of

_MOST_NAMES = 3
_AS_INSTALLED = (
    "This is as if the general pool, which is spot, had been added and AZRebalance suspended. "
    "Any pod that can run there is taken to be fit for spot."
)
_WAITS = {Reason.TOO_YOUNG: "min-node-age-seconds", Reason.SCALED_UP: "scale-up-wait-seconds"}


def caveats(snapshot: Snapshot, plan: Plan, *, as_installed: bool) -> Iterator[str]:
    # Nothing about the system nodes' group could change a plan.
    groups = [each for each in snapshot.groups if not (each.template and keys.SYSTEM_LABEL in each.template.labels)]

    def groups_that(test: Callable[[Group], object]) -> str:
        names = [group.name for group in groups if test(group)]
        return f"{counted(len(names), 'group')} ({some_of(names, _MOST_NAMES)})" if names else ""

    launched = {new.group for move in plan.moves for new in move.launch}
    if as_installed:
        yield _AS_INSTALLED
    if names := groups_that(lambda group: group.inferred):
        yield (
            f"For {names}, the types, market or size are inferred. The running scaler needs a mixed instances policy "
            "to remove a group's nodes, and template tags to launch any."
        )
    if names := groups_that(lambda group: group.name in launched and group.inferred and not snapshot.nodes_of(group)):
        yield f"No node of {names} is running, so any taint that only its user data sets is unknown."
    if names := groups_that(lambda group: len(group.zones) > 1):
        yield f"Nothing is launched from {names}, since AWS would choose the zone."
    if names := groups_that(lambda group: group.name in launched and not group.is_protected):
        yield f"The running scaler launches from {names} only with protection from scale-in."
    if outsiders := sum(node.instance_id not in snapshot.members for node in snapshot.cluster.nodes):
        yield f"Not counted, and never removed, for being in none of the groups: {counted(outsiders, 'node')}."
    joined = snapshot.cluster.node_of_instance
    if unjoined := sum(each.instance.counts and key not in joined for key, each in snapshot.members.items()):
        yield f"Not counted, for having no Node: {counted(unjoined, 'instance')}. See eks-spot doctor."
    yield from _waits(plan)
    is_foreign = any(group.inferred or len(group.zones) > 1 for group in groups)
    if is_foreign and not any(group.pool for group in snapshot.groups):
        yield "--as-installed shows the plan with a spot pool added."


def _waits(plan: Plan) -> Iterator[str]:
    """One scale-up just before a first look would otherwise hide the whole saving."""
    holds = [hold for blocker in plan.blockers for hold in blocker.holds]
    waiting = {hold.node for hold in holds} - {hold.node for hold in holds if hold.reason not in _WAITS}
    reasons = {hold.reason for hold in holds if hold.node in waiting}
    if options := " ".join(f"--set {name}=0" for reason, name in _WAITS.items() if reason in reasons):
        yield f"Kept only by a wait: {counted(len(waiting), 'node')}. For the plan after it, add {options}"
