"""From a pod's spec to what the scheduler sees of it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from eks_spot.kube import wire
from eks_spot.model.cluster import PodClass
from eks_spot.model.resources import RESOURCE_NAMES, Quantity, Resources, parse_quantity, total
from eks_spot.model.selectors import NOTHING, Selector, selecting


def pod_class(spec: wire.PodSpec, statuses: Sequence[wire.ContainerStatus] = ()) -> PodClass:
    return _shared(PodClass(_requests(spec, statuses), _node_terms(spec), spec.tolerations, next(_unjudged(spec), "")))


@lru_cache(maxsize=8192)
def _shared(pod_class: PodClass) -> PodClass:
    """One object for all replicas."""
    return pod_class


def _asked(resources: wire.Requirements) -> dict[str, Quantity]:
    # The API server makes a limit the request on a pod, but not on a template.
    return resources.limits | resources.requests


def _requests(spec: wire.PodSpec, statuses: Sequence[wire.ContainerStatus]) -> Resources:
    # While a container is resized in place, it holds the larger of its old and new size.
    allocated = {status.name: status.allocated_resources for status in statuses}
    running = total(
        Resources.parse(_asked(container.resources)).at_least(Resources.parse(allocated.get(container.name, {})))
        for container in spec.containers
    )
    sidecars = starting = Resources()
    for container in spec.init_containers:
        with_earlier_sidecars = sidecars.plus(Resources.parse(_asked(container.resources)))
        starting = starting.at_least(with_earlier_sidecars)
        if container.restart_policy == "Always":
            sidecars = with_earlier_sidecars
    whole = running.plus(sidecars).at_least(starting).at_least(Resources.parse(spec.resources.requests))
    return whole.plus(Resources.parse(spec.overhead))._replace(pods=1)


def _node_terms(spec: wire.PodSpec) -> tuple[Selector, ...]:
    selector, required = selecting(spec.node_selector), spec.affinity.node_affinity.required
    if required is None:
        return (selector,)
    # An empty term matches no node. matchFields names single nodes, as on every DaemonSet pod.
    return tuple(
        selector + (term.match_expressions if term.match_expressions and not term.match_fields else NOTHING)
        for term in required.node_selector_terms
    )


def _unjudged(spec: wire.PodSpec) -> Iterator[str]:
    containers = (*spec.containers, *spec.init_containers)
    required = spec.affinity.node_affinity.required
    if required and any(term.match_fields for term in required.node_selector_terms):
        yield "node affinity by matchFields"
    if spec.host_network or any(port.host_port for container in containers for port in container.ports):
        yield "host ports"
    if spec.scheduler_name not in ("", "default-scheduler"):
        yield f"its own scheduler, {spec.scheduler_name}"
    if spec.resource_claims:
        yield "resource claims"
    for volume in spec.volumes:
        generated = volume.config_map or volume.secret or volume.projected or volume.downward_api or volume.image
        if not (generated or volume.empty_dir or volume.host_path):
            yield f"an attached volume, {volume.name}"
    for resources in (spec.resources, *(container.resources for container in containers)):
        for name, quantity in _asked(resources).items():
            if name not in RESOURCE_NAMES and parse_quantity(name, quantity):
                yield f"a request for {name}"
