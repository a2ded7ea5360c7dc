"""Room for a doomed node's pods: on the nodes that stay, on those that are booting, or on one that is bought."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from eks_spot.controller import dropped_groups, purchases
from eks_spot.model.groups import Group, Market
from eks_spot.model.notices import Cause
from eks_spot.model.pods import Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Loss, Purchase, State
from eks_spot.planner import movers_of, open_nodes
from eks_spot.scheduling.demand import Demand, add_booting_nodes
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import fill, hardest_first, pack, size_of

# The group that AWS is taking a node from is likelier than another to lose the next, or to have none.
_SAME_GROUP_PREMIUM = 1.25


def arranged(
    leavers: Mapping[Loss, Sequence[Pod]], snapshot: Snapshot, demand: Demand, settings: Settings, groups_read_at: float
) -> tuple[State, set[str]]:
    """With one replacement for each node that needs it. Also the uids of the pods that need not wait for room."""
    state, free = snapshot.state, set[str]()
    leavers = {
        loss: pods for loss, pods in leavers.items() if not dropped_groups.must_wait(loss, snapshot, groups_read_at)
    }
    if not any(leavers.values()):
        return state, free
    if (layout := demand.layout) is None:
        add_booting_nodes(layout := Layout(snapshot.cluster, snapshot.groups), snapshot)
    with layout.trial():
        seating, chosen = _Seating(layout, leavers, snapshot, settings), dict[str, Group]()
        waiting = [loss for loss in leavers if not seating.seat_all(loss, ready_only=True)]
        free.update(pod.uid for loss in leavers.keys() - waiting for pod in leavers[loss])
        # Or a node that has no replacement would count on another's.
        for loss in sorted(waiting, key=lambda loss: loss.replacement is None):
            if loss.replacement:
                seating.seat(loss)
                free.update(pod.uid for pod in leavers[loss] if loss.replacement.delivered)
            elif purchases.must_wait(snapshot) or _may_be_refilled(loss, snapshot) or seating.seat_all(loss):
                continue
            elif group := seating.buy_for(loss):
                chosen[loss.instance_id] = group
            elif purchases.may_raise(snapshot.members[loss.instance_id].group, settings):
                free.update(seating.seat(loss, ready_only=True))
            else:
                free.update(pod.uid for pod in leavers[loss])  # only a pending pod makes the autoscaler buy
    orders = {
        instance_id: Purchase(group.name, group.desired, group.desired + seating.bought[group.name], snapshot.now)
        for instance_id, group in chosen.items()
    }
    losses = (replace(loss, replacement=orders.get(loss.instance_id, loss.replacement)) for loss in state.losses)
    return replace(state, losses=tuple(losses)), free


def _may_be_refilled(loss: Loss, snapshot: Snapshot) -> bool:
    """Only a read that shows the termination says whether the group is launching another itself."""
    return loss.cause is Cause.HOOK and snapshot.members[loss.instance_id].instance.counts


class _Seating:
    def __init__(
        self, layout: Layout, leavers: Mapping[Loss, Sequence[Pod]], snapshot: Snapshot, settings: Settings
    ) -> None:
        self.bought = Counter[str]()
        self._layout, self._snapshot, self._settings = layout, snapshot, settings
        self._ready = open_nodes(snapshot, ())
        self._coming = [name for name in layout.hosts if name not in snapshot.cluster.node_named]
        self._movers: dict[Loss, list[Mover]] = {}
        for loss, pods in leavers.items():
            layout.cordon(loss.node)
            own = settings.with_pool_if_readable(snapshot.members[loss.instance_id].group.settings)
            unfussy = dataclasses.replace(own, keep_preferences=False)
            self._movers[loss] = hardest_first(movers_of(layout, pods, snapshot, unfussy))

    def seat(self, loss: Loss, *, ready_only: bool = False) -> list[str]:
        """As many as fit. Returns their uids."""
        # A pod with a rule that we cannot judge may not be able to use the room that we see.
        movers = [mover for mover in self._movers[loss] if not mover.pod.pod_class.unjudged]
        kinds, hosts = {mover.successor.pod_class.requests for mover in movers}, self._layout.hosts
        names = self._ready if ready_only else [*self._coming, *self._ready]
        roomy = [name for name in names if any(asked.fits_in(hosts[name].free) for asked in kinds)]
        return [hop.mover.pod.uid for hop in pack(self._layout, roomy, movers)[0]]

    def seat_all(self, loss: Loss, *, ready_only: bool = False) -> bool:
        """Or none."""
        with self._layout.trial():
            if len(self.seat(loss, ready_only=ready_only)) < len(self._movers[loss]):
                return False
        self.seat(loss, ready_only=ready_only)
        return True

    def buy_for(self, loss: Loss) -> Group | None:
        """It is sized for all the pods, since the scheduler will favour it over the room that some have elsewhere."""
        snapshot, homeless = self._snapshot, self._homeless(loss)
        viable = [
            group
            for group in snapshot.groups
            if purchases.may_raise(group, self._settings) and not snapshot.failed_launch(group)
            if purchases.nodes_allowed(group, snapshot, self.bought) > 0
        ]
        left_over = {group.name: self._left_over(group, homeless) for group in viable}
        viable = [group for group in viable if left_over[group.name] < size_of(mover.pod for mover in homeless)]
        if not viable:
            return None
        priced = all(snapshot.launch_price(group) is not None for group in viable)
        best = min(viable, key=lambda group: (left_over[group.name], *self._drawbacks(group, loss, priced)))
        self._buy(best, loss)
        # A reclaimed node's own shape is there to be bought again. A dropped one's pods may need several smaller nodes.
        while dropped_groups.is_dropped(snapshot.members[loss.instance_id].group) and self._helps(best, loss):
            self._buy(best, loss)
        self.seat(loss)
        return best

    def _buy(self, group: Group, loss: Loss) -> None:
        self.bought[group.name] += 1
        name = f"replacement/{loss.instance_id}/{self.bought[group.name]}"
        self._layout.add(self._layout.launchable[group.name].named(name))
        self._coming.insert(0, name)

    def _helps(self, group: Group, loss: Loss) -> bool:
        """Whether one more of its nodes would take a pod that has no room yet."""
        homeless = [mover for mover in self._homeless(loss) if not mover.pod.pod_class.unjudged]
        allowed = purchases.nodes_allowed(group, self._snapshot, self.bought) > 0
        return allowed and self._left_over(group, homeless) < size_of(mover.pod for mover in homeless)

    def _homeless(self, loss: Loss) -> list[Mover]:
        with self._layout.trial():
            seated = set(self.seat(loss))
        return [mover for mover in self._movers[loss] if mover.pod.uid not in seated]

    def _left_over(self, group: Group, movers: Sequence[Mover]) -> float:
        with self._layout.trial():
            self._layout.add(new := self._layout.launchable[group.name].named("replacement"))
            return size_of(mover.pod for mover in fill(self._layout, new.name, movers)[1])

    def _drawbacks(self, group: Group, loss: Loss, priced: bool) -> tuple[float, ...]:
        snapshot, movers = self._snapshot, self._movers[loss]
        own = snapshot.members[loss.instance_id].group
        staying = own.desired + self.bought[own.name] - sum(each.id in snapshot.doomed for each in own.members)
        # A group at its minimum refills itself in any case.
        like_for_like = staying < own.min_size or any(mover.pod.pod_class.unjudged for mover in movers)
        unsure = (bool(snapshot.setback(group)), dropped_groups.may_follow(group, own))
        first = (*unsure, like_for_like and group is not own, self._left_over(group, movers))
        if priced:
            price = (snapshot.launch_price(group) or 0) * (_SAME_GROUP_PREMIUM if group is own else 1)
            return *first, -group.priority, price
        size = self._layout.launchable[group.name].allocatable.size
        return *first, -group.priority, group.market is not Market.SPOT, size, group is own
