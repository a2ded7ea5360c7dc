"""What a group's description leaves out, told from its nodes as the autoscaler would.

A plan may count on this. A running scaler goes by the description alone.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from eks_spot.aws.outlines import Outline
from eks_spot.catalog.instance_types import known_types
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
    """No more than the least of its types offers. None if one of them is neither running nor in the catalog."""
    joined = ((each.type, cluster.node_of_instance.get(each.id)) for each in group.members)
    ready = [(name, node) for name, node in joined if node and node.ready]
    nodes, tagged = [node for _, node in ready], outline.template
    unseen = [known_types().get(name) for name in set(group.types) - {name for name, _ in ready}]
    if not (group.types and group.zones and all(unseen)):
        return None
    estimates = [Shape.of([each]).allocatable(outline.disk_gib) for each in unseen if each]
    if nodes:
        seen = _least(node.allocatable for node in nodes)
        # The disk is the launch template's, whatever the type.
        allocatable = _least([seen, *(each._replace(storage=seen.storage) for each in estimates)])
        labels, taints = _shared_labels(nodes), _lasting_taints(nodes)
    else:
        allocatable = Resources(
            *(said or least for said, least in zip(tagged.allocatable, _least(estimates), strict=True))
        )
        labels, taints = {}, ()
    architectures = {known.architecture.in_kubernetes for name in group.types if (known := known_types().get(name))}
    labels |= {keys.ARCH_LABEL: architectures.pop()} if len(architectures) == 1 else {}
    extras = set.intersection(*(set(node.extras) for node in nodes)) if nodes else set(tagged.extras)
    devices = tuple(sorted(each for each in extras if not each[0].startswith(ATTACHABLE)))
    return Template(allocatable, {**tagged.labels, **labels}, tuple(dict.fromkeys((*tagged.taints, *taints))), devices)


def _least(amounts: Iterable[Resources]) -> Resources:
    return Resources(*map(min, zip(*amounts, strict=True)))


def _shared_labels(nodes: Sequence[Node]) -> dict[str, str]:
    shared = set.intersection(*(set(node.labels.items()) for node in nodes))
    return {key: value for key, value in sorted(shared) if key not in _OF_ONE_NODE}


def _lasting_taints(nodes: Sequence[Node]) -> tuple[Taint, ...]:
    return tuple(taint for node in nodes for taint in node.taints if not taint.key.startswith(keys.PASSING_TAINTS))
