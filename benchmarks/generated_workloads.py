"""Drawn workloads, and a valid start for their pods."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from random import Random

from benchmarks.documents import Document, Names, metadata, pod_of
from benchmarks.generated_groups import ZONES
from eks_spot.model import keys
from eks_spot.model.resources import MIB, Resources, total

_LARGEST_CPU, _LARGEST_MIB = 6000, 28000
_PROBES = 12


@dataclass(slots=True, kw_only=True)
class Workload:
    name: str
    replicas: int
    weight: float
    """Its size beside the others'."""
    mib_per_millicore: float
    one_per_node: bool = False
    spread: str = ""
    """What the scheduler does if it cannot keep the zones even; empty for no spread."""
    budget: int | None = None
    has_service: bool = False
    requests: Resources = field(default_factory=Resources)
    homes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Room:
    node: str
    zone: str
    free: Resources


def draw_workloads(random: Random, stem: str, count: int, pods: int, singles: int) -> list[Workload]:
    """Replica counts and sizes have long tails. All but the singles get two replicas, while there are pods for it."""
    replicas = [1] * count
    growing = range(min(singles, count - 1), count)
    for index in growing[: pods - count]:
        replicas[index] += 1
    popularity = [random.lognormvariate(0, 1.1) for _ in growing]
    for index in random.choices(growing, popularity, k=pods - sum(replicas)):
        replicas[index] += 1
    return [
        Workload(
            name=f"{stem}-{number}",
            replicas=each,
            weight=random.lognormvariate(0, 0.95),
            mib_per_millicore=min(4.4 * random.lognormvariate(0, 0.45), 12),
        )
        for number, each in enumerate(replicas)
    ]


def size_and_place(random: Random, workloads: Sequence[Workload], rooms: Sequence[Room], fill: float) -> None:
    """Scales the pods until they take that share of the scarcer resource, or as near to it as can be placed."""
    whole = total(room.free for room in rooms)
    for attempt in range(60):
        scale = 1.0
        for _ in range(8):
            for each in workloads:
                cpu = min(each.weight * scale, _LARGEST_CPU, _LARGEST_MIB / each.mib_per_millicore)
                each.requests = Resources(max(round(cpu), 5), max(round(cpu * each.mib_per_millicore), 8) * MIB, pods=1)
            asked = total(each.requests.times(each.replicas) for each in workloads)
            scale *= fill * 0.97**attempt / max(asked.cpu / whole.cpu, asked.memory / whole.memory)
        if place(random, workloads, rooms):
            return
    raise ValueError(f"{len(rooms)} nodes cannot hold {asked.pods} pods; give more nodes or fewer pods")


def place(random: Random, workloads: Sequence[Workload], rooms: Sequence[Room]) -> bool:
    free = {room.node: room.free for room in rooms}
    everywhere = list(free)
    zones = [nodes for zone in ZONES if (nodes := [room.node for room in rooms if room.zone == zone])]
    for each in sorted(workloads, key=lambda each: (not each.one_per_node, -each.requests.size)):
        each.homes, held, first_zone = [], Counter[str](), random.randrange(len(zones))
        for replica in range(each.replicas):
            nodes = zones[(first_zone + replica) % len(zones)] if each.spread else everywhere
            for node in chain((random.choice(nodes) for _ in range(_PROBES)), nodes):
                if each.requests.fits_in(free[node]) and not (each.one_per_node and held[node]):
                    break
            else:
                return False
            free[node] = free[node].minus(each.requests)
            held[node] += 1
            each.homes.append(node)
    return True


def documents_of(workload: Workload, namespace: str, names: Names) -> Iterator[Document]:
    name, replicas = workload.name, workload.replicas
    labels, spec = {"app": name}, _pod_spec(workload)
    ready = {"observedGeneration": 1, **dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), replicas)}

    def controller(kind: str, head: Document, labels: dict[str, str]) -> Document:
        template = {"metadata": {"labels": labels}, "spec": spec}
        wanted = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        return {"apiVersion": "apps/v1", "kind": kind, "metadata": head, "spec": wanted, "status": ready}

    deployment = controller("Deployment", metadata(name, namespace), labels)
    deployment["status"] = {**ready, "updatedReplicas": replicas}
    set_name = names.suffixed(name, 10)
    hashed = {**labels, keys.TEMPLATE_HASH_LABEL: set_name[-10:]}
    replica_set = controller("ReplicaSet", metadata(set_name, namespace, owner=deployment, labels=hashed), hashed)
    yield from (deployment, replica_set)
    yield from (pod_of(replica_set, names.suffixed(set_name), node) for node in workload.homes)
    if workload.has_service:
        yield {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata(name, namespace),
            "spec": {"selector": labels},
        }
    if workload.budget is not None:
        yield {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata(f"{name}-budget", namespace),
            "spec": {"selector": {"matchLabels": labels}, "maxUnavailable": workload.budget},
            "status": {
                "observedGeneration": 1,
                "disruptionsAllowed": workload.budget,
                "currentHealthy": replicas,
                "desiredHealthy": replicas - workload.budget,
                "expectedPods": replicas,
            },
        }


def _pod_spec(workload: Workload) -> Document:
    resources = {"requests": workload.requests._replace(pods=0).quantities()}
    spec: Document = {"containers": [{"name": "main", "image": "example.com/app:1", "resources": resources}]}
    own = {"labelSelector": {"matchLabels": {"app": workload.name}}}
    if workload.requests.gpus:
        resources["limits"] = {keys.GPU: str(workload.requests.gpus)}
        spec["tolerations"] = [{"key": keys.GPU, "operator": "Exists", "effect": "NoSchedule"}]
    if workload.one_per_node:
        terms = [{**own, "topologyKey": keys.HOSTNAME_LABEL}]
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    if workload.spread:
        spread = {**own, "maxSkew": 1, "topologyKey": keys.ZONE_LABEL, "whenUnsatisfiable": workload.spread}
        spec["topologySpreadConstraints"] = [spread]
    return spec
