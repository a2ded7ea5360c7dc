"""What a group's description leaves out, told from its nodes as the autoscaler would.

A plan may count on this. A running scaler goes by the description alone.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from eks_spot.aws.outlines import Outline
from eks_spot.catalog.instance_types import InstanceType, known_types
from eks_spot.catalog.shape import Shape
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Node
from eks_spot.model.groups import Group, Market, Template
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import Taint
from eks_spot.model.storage import ATTACHABLE

_ON_DEMAND_VALUES = ("on-demand", "on_demand", "ondemand", "normal")
_OF_ONE_NODE = {
    keys.HOSTNAME_LABEL,
    keys.ZONE_LABEL,
    keys.EBS_ZONE_LABEL,
    keys.INSTANCE_TYPE_LABEL,
    keys.NO_LOAD_BALANCERS_LABEL,
    *keys.OLDER_LABELS.values(),
}


def completed(group: Group, outline: Outline, cluster: Cluster) -> Group:
    if group.template and group.types and group.market:
        return group
    nodes = [node for each in group.members if (node := cluster.node_of_instance.get(each.id))]
    types = group.types or outline.types or tuple(sorted({each.type for each in group.members if each.type}))
    market = group.market or outline.market or (_market(nodes) if outline.market_is_open else None)
    found = replace(group, types=types, market=market)
    found = replace(found, template=group.template or _template(found, outline, cluster))
    return group if found == group else replace(found, inferred=True)


def _market(nodes: Sequence[Node]) -> Market | None:
    markets = {_market_by(node.labels) for node in nodes}
    return markets.pop() if len(markets) == 1 else None


def _market_by(labels: Mapping[str, str]) -> Market | None:
    if any(labels.get(key) in values for key, values in keys.SPOT_LABELS.items()):
        return Market.SPOT
    is_on_demand = any(labels.get(key, "").lower() in _ON_DEMAND_VALUES for key in keys.SPOT_LABELS)
    return Market.ON_DEMAND if is_on_demand else None


def _template(group: Group, outline: Outline, cluster: Cluster) -> Template | None:
    """No more than the least of its types offers.

    None if one of them is neither running nor in the catalog, or if AWS would choose the architecture.
    """
    joined = [(each.type, node) for each in group.members if (node := cluster.node_of_instance.get(each.id))]
    ready, tagged = [node for _, node in joined if node.ready], outline.template
    unseen = [known_types().get(name) for name in set(group.types) - {name for name, node in joined if node.ready}]
    architectures = {known.architecture.in_kubernetes for name in group.types if (known := known_types().get(name))}
    if not (group.types and group.zones and all(unseen)) or len(architectures) > 1:
        return None
    estimates = [_estimate(each, outline.disk_gib) for each in unseen if each]
    architecture = {keys.ARCH_LABEL: architectures.pop()} if architectures else {}
    # A node that is not Ready may have yet to report its resources, but has its labels and taints from the start.
    nodes = ready or [node for _, node in joined]
    return Template(
        _allocatable(ready, estimates, tagged.allocatable),
        {**tagged.labels, **_shared_labels(nodes), **architecture},
        tuple(dict.fromkeys((*tagged.taints, *_lasting_taints(nodes)))),
        tagged.extras if unseen else _shared_devices(ready),
    )


def _estimate(instance_type: InstanceType, disk_gib: int) -> Resources:
    """A node that is left to itself reserves memory for all its addresses, though it may be held to fewer pods."""
    shape = Shape.of([instance_type])
    return shape.allocatable(disk_gib, shape.addressable_pods)._replace(pods=shape.default_max_pods)


def _allocatable(ready: Sequence[Node], estimates: Sequence[Resources], tagged: Resources) -> Resources:
    if ready:
        seen = _least(node.allocatable for node in ready)
        # The disk is the launch template's, whatever the type.
        return _least([seen, *(each._replace(storage=seen.storage) for each in estimates)])
    least = _least(estimates)
    said = Resources(*(amount or estimate for amount, estimate in zip(tagged, least, strict=True)))
    # Tags can know of a larger disk or of more addresses. For CPU and memory they often give the nominal size.
    return said._replace(cpu=min(said.cpu, least.cpu), memory=min(said.memory, least.memory))


def _least(amounts: Iterable[Resources]) -> Resources:
    return Resources(*map(min, zip(*amounts, strict=True)))


def _shared_labels(nodes: Sequence[Node]) -> dict[str, str]:
    shared = set.intersection(*(set(node.labels.items()) for node in nodes)) if nodes else set()
    return {key: value for key, value in sorted(shared) if key not in _OF_ONE_NODE}


def _shared_devices(nodes: Sequence[Node]) -> tuple[tuple[str, int], ...]:
    shared = set.intersection(*(set(node.extras) for node in nodes))
    return tuple(sorted(each for each in shared if not each[0].startswith(ATTACHABLE)))


def _lasting_taints(nodes: Sequence[Node]) -> tuple[Taint, ...]:
    return tuple(taint for node in nodes for taint in node.taints if not taint.key.startswith(keys.PASSING_TAINTS))
