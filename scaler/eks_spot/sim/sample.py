"""A made-up cluster and made-up prices, for the demo."""

import random
from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from eks_spot.catalog.instance_types import known_types
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Node
from eks_spot.model.groups import Group, Instance, Market
from eks_spot.model.pods import Owner, Pod, PodClass
from eks_spot.model.prices import Prices
from eks_spot.model.resources import GIB, MIB, Resources
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.workloads import DaemonSet, Workload
from eks_spot.scheduling.gates import labels_of_launch

_NOW = 86_400.0
# Name, replicas, millicores, GiB, and the kind of owner
_WORKLOADS = (
    ("web", 9, 500, 1, "ReplicaSet"),
    ("api", 6, 1000, 3, "ReplicaSet"),
    ("worker", 4, 1500, 2, "ReplicaSet"),
    ("cache", 3, 250, 6, "StatefulSet"),
)


def sample_prices(groups: Sequence[Group]) -> Prices:
    """On-demand by size, near AWS's list prices; spot at 30 to 50% of that."""
    draw = random.Random(0)
    types = [known_types()[name] for name in sorted({name for group in groups for name in group.types})]
    zones = sorted({zone for group in groups for zone in group.zones})
    on_demand = {
        each.name: (0.035 * each.vcpus + 0.0035 * each.memory_mib / 1024) * draw.uniform(0.95, 1.3) for each in types
    }
    spot = {(name, zone): price * draw.uniform(0.3, 0.5) for name, price in on_demand.items() for zone in zones}
    return Prices(spot, on_demand)


def sample_cluster(groups: Sequence[Group]) -> Snapshot:
    """The morning after a peak: a few services, thinly spread over big nodes, and a Job that is still running."""
    by_size = sorted(groups, key=lambda group: (-group.template.allocatable.size if group.template else 0, group.name))
    spot = [group for group in by_size if group.market is Market.SPOT]
    on_demand = [group for group in by_size if group.market is Market.ON_DEMAND]
    nodes, occupied = [], {}
    for number, group in enumerate([*spot[:3], *on_demand[:1], spot[-1]], 1):
        assert group.template
        instance = Instance(f"i-sample{number}", group.types[0], group.zones[0])
        labels = labels_of_launch(group, instance.type, instance.zone) | {keys.HOSTNAME_LABEL: f"node-{number}"}
        nodes.append(
            Node(name=f"node-{number}", instance_id=instance.id, allocatable=group.template.allocatable, labels=labels)
        )
        occupied[group.name] = replace(group, desired=1, instances=(instance,))

    agent_id, agent_class = Owner("DaemonSet", "kube-system", "agent"), PodClass(Resources(150, 200 * MIB, pods=1))
    pods = [_pod(agent_id, number, agent_class, node) for number, node in enumerate(nodes)]
    agent = DaemonSet(agent_id, pods[0])
    pods.append(_pod(Owner("Job", "shop", "report"), 0, PodClass(Resources(500, GIB, pods=1)), nodes[-1]))
    workloads, turn = [], count()
    for name, replicas, millicores, gib, kind in _WORKLOADS:
        workloads.append(workload := Workload(id=Owner(kind, "shop", name), replicas=replicas))
        pod_class = PodClass(Resources(millicores, gib * GIB, pods=1))
        pods += [
            _pod(workload.id, number, pod_class, nodes[next(turn) % (len(nodes) - 1)]) for number in range(replicas)
        ]
    return Snapshot(
        now=_NOW,
        cluster=Cluster(nodes, pods, workloads, [agent]),
        groups=[occupied.get(group.name, group) for group in groups],
        prices=sample_prices(groups),
    )


def _pod(owner: Owner, number: int, pod_class: PodClass, node: Node) -> Pod:
    name = f"{owner.name}-{number}"
    return Pod(
        namespace=owner.namespace, name=name, uid=name, pod_class=pod_class, owner=owner, node=node.name, ready=True
    )
