"""The pod that a DaemonSet would make, with the defaults of its namespace's LimitRanges."""

from collections.abc import Iterable, Mapping
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from eks_spot.kube import wire
from eks_spot.kube.pods import read_pod
from eks_spot.model.pods import Owner
from eks_spot.model.resources import Quantity, parse_quantity
from eks_spot.model.workloads import DaemonSet


class Defaults(Struct, frozen=True):
    """What a LimitRange gives a container that neither requests nor limits a resource."""

    namespace: str
    requests: Mapping[str, Quantity]


class DaemonTemplate(Struct, frozen=True):
    id: Owner
    pod: wire.Pod

    def under(self, defaults: Iterable[Defaults]) -> DaemonSet:
        # Of several LimitRanges any may be the one that applies, so the largest counts.
        given = (pair for each in defaults if each.namespace == self.id.namespace for pair in each.requests.items())
        filled = partial(_with_requests, dict(sorted(given, key=lambda pair: parse_quantity(*pair))))
        spec = self.pod.spec
        spec = replace(spec, containers=filled(spec.containers), init_containers=filled(spec.init_containers))
        pod = read_pod(replace(self.pod, spec=spec))
        assert pod
        return DaemonSet(self.id, replace(pod, owner=self.id))


def read_daemon_set(daemon: wire.Controller) -> DaemonTemplate:
    metadata, template = daemon.metadata, daemon.spec.template
    named = wire.Metadata(name=metadata.name, namespace=metadata.namespace, labels=template.metadata.labels)
    pod = wire.Pod(named, replace(template.spec, scheduling_gates=()))
    read_pod(pod)  # a bad quantity is refused now, while it is known which object has it
    return DaemonTemplate(Owner("DaemonSet", metadata.namespace, metadata.name), pod)


def read_limit_range(limit_range: wire.LimitRange) -> Defaults:
    limits = next((each for each in limit_range.spec.limits or () if each.type == "Container"), wire.Limit())
    # In the order in which the API server fills one in from another.
    given = limits.min | limits.max | limits.default | limits.default_request
    # It lets a negative amount into a LimitRange, though into no pod.
    requests = {name: amount for name, amount in given.items() if not str(amount).startswith("-")}
    for pair in requests.items():
        parse_quantity(*pair)  # likewise
    return Defaults(limit_range.metadata.namespace, requests)


def _with_requests(defaults: dict[str, Quantity], containers: Iterable[wire.Container]) -> tuple[wire.Container, ...]:
    return tuple(
        replace(each, resources=wire.Requirements(defaults | each.resources.limits | each.resources.requests))
        for each in containers
    )
