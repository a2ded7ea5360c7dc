"""Writes a snapshot folder of a cluster that wastes money. The same arguments give the same cluster."""

import argparse
import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.documents import Document, Names, metadata, node_of, pod_of
from benchmarks.generated_groups import SPOT_SIZES, ZONES, Drawn, draw_groups, price_rows
from benchmarks.generated_workloads import Room, Workload, documents_of, draw_workloads, place, size_and_place
from eks_spot.model import keys
from eks_spot.model.groups import Market
from eks_spot.model.resources import MIB, Resources, total
from tests.builders import Files

_DAEMONS = {
    "aws-node": Resources(cpu=50, pods=1),
    "kube-proxy": Resources(cpu=100, pods=1),
    "ebs-csi-node": Resources(cpu=30, memory=250 * MIB, pods=1),
}
_GPU_PODS_A_NODE = 2
_NAMESPACES = 8


def _spot(least_vcpus: int, *gib_per_vcpu: int) -> Callable[[Drawn], bool]:
    def suits(group: Drawn) -> bool:
        vcpus, gib, gpus = group.size
        return group.market is Market.SPOT and not gpus and vcpus >= least_vcpus and gib // vcpus in gib_per_vcpu

    return suits


@dataclass(frozen=True, slots=True)
class Kind:
    starts_on: Callable[[Drawn], bool]
    fill: float
    """The share of the nodes' scarcer resource that pods ask for."""
    nodes: int
    pods: int
    workloads: int = 40


KINDS = {
    "spike": Kind(_spot(8, 4), 0.45, 80, 380),
    "fallback": Kind(lambda group: group.market is Market.ON_DEMAND, 0.85, 32, 200),
    "packed": Kind(_spot(16, 2), 0.9, 40, 250),
    "spread": Kind(_spot(8, 4), 0.45, 36, 200),
    "gpu": Kind(_spot(8, 4), 0.45, 14, 26, 10),
    "mild": Kind(_spot(8, 4, 8), 0.88, 40, 280),
    "mixed": Kind(_spot(4, 2, 4, 8), 0.5, 48, 240),
}


def generate(
    kind: str, *, nodes: int = 0, pods: int = 0, workloads: int = 0, seed: int = 0, shapes: str = "wide"
) -> Files:
    """Counts left out follow the kind's own proportions. They leave out the system nodes and DaemonSets."""
    usual = KINDS[kind]
    nodes = nodes or usual.nodes
    pods = pods or usual.pods * nodes // usual.nodes
    workloads = workloads or max(min(usual.workloads, pods // 2), 1)
    if nodes < len(ZONES) or not 0 < workloads <= pods:
        raise ValueError(
            f"there are {nodes} nodes, {pods} pods and {workloads} workloads;"
            f" give at least {len(ZONES)} nodes, one workload, and a pod for each workload"
        )
    random = Random(f"{kind}/{seed}")
    names = Names(random)
    groups = draw_groups(random, shapes, gpus=kind == "gpu", max_size=max(200, 2 * nodes))
    node_items = _system_nodes(groups, names)

    def launch(count: int, suits: Callable[[Drawn], bool]) -> list[Room]:
        rooms = []
        for number in range(count):
            zone = ZONES[number % len(ZONES)]
            group = random.choice([each for each in groups if each.zone == zone and suits(each)])
            by_price = sorted(group.prices, key=group.prices.__getitem__)
            node_items.append(node_of(group.document, random.choice(by_price[: 1 if kind == "mild" else None]), names))
            rooms.append(
                Room(node_items[-1]["metadata"]["name"], zone, group.allocatable.minus(total(_DAEMONS.values())))
            )
        return rooms

    drawn: list[Workload] = []
    if kind == "gpu":
        # Pods beyond what the GPUs can take run on ordinary nodes.
        gpu_nodes = nodes if pods <= _GPU_PODS_A_NODE * nodes or workloads == 1 else max(nodes // 4, 1)
        gpu_pods = pods if gpu_nodes == nodes else _GPU_PODS_A_NODE * gpu_nodes
        models = max(workloads * gpu_pods // pods, 1)
        drawn = _models(random, models, gpu_pods, launch(gpu_nodes, lambda group: group.size[2] == 4))
        nodes, pods, workloads = nodes - gpu_nodes, pods - gpu_pods, workloads - models
    if nodes:
        apps = draw_workloads(random, "app", workloads, pods, singles=workloads // 8 if kind == "mixed" else 0)
        if kind in ("spread", "mixed"):
            _add_rules(random, apps, nodes, mixed=kind == "mixed")
        size_and_place(random, apps, launch(nodes, usual.starts_on), usual.fill)
        drawn += apps
    if kind == "mixed":
        for node in random.sample(node_items[len(ZONES) :], 1 + nodes // 50):
            node["metadata"]["annotations"] = {keys.SCALE_DOWN_DISABLED: "true"}
    items = [*node_items, *_daemons(node_items, names)]
    for number, workload in enumerate(drawn):
        items += documents_of(workload, f"team-{number % _NAMESPACES}", names)
    return Files(items, {"AutoScalingGroups": [group.document for group in groups]}, price_rows(groups))


def write(folder: Path, files: Files) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    files.write(folder)
    return folder


def _models(random: Random, count: int, pods: int, rooms: Sequence[Room]) -> list[Workload]:
    models = draw_workloads(random, "model", count, pods, singles=0)
    for model in models:
        cpu = random.randrange(1000, 11800)
        model.requests = Resources(cpu, int(cpu * random.uniform(1.8, 3.8)) * MIB, gpus=1, pods=1)
    if not place(random, models, rooms):
        raise ValueError(f"{len(rooms)} GPU nodes cannot hold {pods} pods; give more nodes or fewer pods")
    return models


def _add_rules(random: Random, apps: Sequence[Workload], nodes: int, *, mixed: bool) -> None:
    for app in apps:
        app.has_service = mixed and random.random() < 0.7
        if app.replicas == 1:
            continue
        app.budget, draw = max(app.replicas // 10, 1), random.random()
        if draw < 0.4:
            app.spread = "DoNotSchedule"
        elif draw < 0.7:
            app.one_per_node = app.replicas <= nodes // 4
        elif mixed and draw < 0.9:
            app.spread = "ScheduleAnyway"
    if mixed:
        min(apps, key=lambda app: (app.replicas == 1, app.replicas)).budget = 0


def _system_nodes(groups: Sequence[Drawn], names: Names) -> list[Document]:
    """Launched from copies, so that no group lists them."""
    models = [group for group in groups if group.size == (2, 8, 0)]
    found = [node_of(copy.deepcopy(group.document), next(iter(group.prices)), names) for group in models]
    for node in found:
        node["spec"]["taints"] = [{"key": keys.SYSTEM_TAINT, "value": "true", "effect": "NoSchedule"}]
    return found


def _daemons(nodes: Sequence[Document], names: Names) -> list[Document]:
    items: list[Document] = []
    for name, requests in _DAEMONS.items():
        container = {"name": "main", "resources": {"requests": requests._replace(pods=0).quantities()}}
        pod = {"containers": [container], "tolerations": [{"operator": "Exists"}]}
        labels = {"app": name}
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata(name, keys.NAMESPACE), "spec": spec}
        items += [owner, *(pod_of(owner, names.suffixed(name), node["metadata"]["name"]) for node in nodes)]
    return items


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.generated", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--kind", choices=KINDS, default="spike")
    parser.add_argument("--shapes", choices=SPOT_SIZES, default="wide", help="15 spot shapes, or the default pool's 6")
    for name in ("nodes", "pods", "workloads", "seed"):
        parser.add_argument(f"--{name}", type=int, default=0, metavar="N")
    arguments = vars(parser.parse_args())
    try:
        write(arguments.pop("folder"), generate(**arguments))
    except (ValueError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
