"""Whether the instances that a move was given are worth their price."""

from collections.abc import Sequence

from eks_spot.model import keys
from eks_spot.model.groups import Group, Market
from eks_spot.model.pool_rooms import PoolRooms
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Leg, Order
from eks_spot.planner import NOTHING, can_launch
from eks_spot.scheduling.hosts import Hosts


def is_above_its_price(order: Order, snapshot: Snapshot) -> bool:
    paid = sum(snapshot.price_of(instance_id) or 0 for instance_id in order.arrived)
    return order.price is not None and paid > order.price * order.count + NOTHING


def undercut_by_on_demand(instance_id: str, route: Sequence[Leg], snapshot: Snapshot, settings: Settings) -> str:
    """Says so if it is a spot instance, and an on-demand group that would serve in its place costs less."""
    (group, instance), price, cluster = snapshot.members[instance_id], snapshot.price_of(instance_id), snapshot.cluster
    if group.market is not Market.SPOT or price is None:
        return ""
    uids = (uid for leg in route if leg.node == cluster.node_of_instance[instance_id].name for uid in leg.pods)
    pods = {cluster.successor_of(pod).pod_class for pod in filter(None, map(cluster.pod_with_uid.get, uids))}
    for other in snapshot.groups:
        alike = other.zones == (instance.zone,) and _is_as_good(other, group)
        if not (alike and _can_grow(other, group, snapshot, settings)):
            continue
        less = snapshot.launch_price(other)
        host = Hosts(cluster).of_group(other) if less is not None and less < price - NOTHING else None
        # Its pods may insist on spot.
        if host and all(map(host.takes, pods)):
            return (
                f"the spot {instance.type} that AWS launched costs ${price:.4f} an hour, and {other.name} ${less:.4f}"
            )
    return ""


def _is_as_good(other: Group, spot: Group) -> bool:
    if not (other.market is Market.ON_DEMAND and other.template and spot.template):
        return False
    return (
        other.pool == spot.pool
        and other.priority >= spot.priority
        and spot.template.allocatable.fits_in(other.template.allocatable)
        and other.template.labels.get(keys.ARCH_LABEL) == spot.template.labels.get(keys.ARCH_LABEL)
    )


def _can_grow(group: Group, in_place_of: Group, snapshot: Snapshot, settings: Settings) -> bool:
    """As the planner judges it, or it would ask for the same spot node again."""
    rooms = PoolRooms(snapshot.groups, lambda each: each.desired - (each is in_place_of))
    return rooms.growth_of(group) > 0 and can_launch(snapshot, group, settings)
