"""From a pod's spec to what it asks of a node."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from eks_spot.kube import wire
from eks_spot.kube.selectors import is_read_two_ways, node_terms
from eks_spot.model.pods import HostPort, PodClass
from eks_spot.model.resources import Resources, extras_among, parse_amounts
from eks_spot.model.selectors import selecting


def pod_class(spec: wire.PodSpec, status: wire.PodStatus | None = None, *, stays_put: bool = False) -> PodClass:
    """A pod that stays put, as a DaemonSet's does, names its node: leaving that out lets all of them share a class."""
    requests, selector = _requests(spec, status or wire.PodStatus()), selecting(spec.node_selector)
    terms = ((),) if stays_put else tuple(selector + term for term in node_terms(spec.affinity.node_affinity.required))
    return shared_class(
        PodClass(
            requests=Resources.among(requests)._replace(pods=1),
            node_terms=terms,
            tolerations=spec.tolerations,
            unjudged=next(_unjudged(spec), ""),
            extras=extras_among(requests),
            ports=tuple(_host_ports(spec)),
        )
    )


def pod_limits(spec: wire.PodSpec) -> Resources:
    """No less than a quota counts."""
    containers = (*spec.containers, *spec.init_containers)
    summed = sum((parse_amounts(container.resources.limits) for container in containers), Counter[str]())
    return _shared_limits(
        Resources.among((summed | parse_amounts(spec.resources.limits)) + parse_amounts(spec.overhead))
    )


@lru_cache(maxsize=8192)
def shared_class(pod_class: PodClass) -> PodClass:
    """One object for all replicas."""
    return pod_class


@lru_cache(maxsize=8192)
def _shared_limits(limits: Resources) -> Resources:
    return limits


def _requests(spec: wire.PodSpec, status: wire.PodStatus) -> Counter[str]:
    statuses = {each.name: each for each in (*status.container_statuses, *status.init_container_statuses)}

    def held_by(container: wire.Container) -> Counter[str]:
        # The API server makes a limit the request on a pod, but not on a template.
        asked = parse_amounts(container.resources.limits | container.resources.requests)
        if not (seen := statuses.get(container.name)):
            return asked
        # While a container is resized in place, it holds the larger of its old and new size.
        return asked | parse_amounts(seen.allocated_resources) | parse_amounts(seen.resources.requests)

    sidecars, starting = Counter[str](), Counter[str]()
    for container in spec.init_containers:
        with_earlier_sidecars = sidecars + held_by(container)
        starting |= with_earlier_sidecars
        if container.restart_policy == "Always":
            sidecars = with_earlier_sidecars
    whole = sum(map(held_by, spec.containers), sidecars) | starting
    # The pod's own limit is its request only for huge pages, or a resource that no container asks for.
    limits = spec.resources.limits
    unasked = {name: limits[name] for name in limits if name not in whole or name.startswith("hugepages-")}
    whole |= parse_amounts(unasked | spec.resources.requests)
    return (whole + parse_amounts(spec.overhead)) | parse_amounts(status.allocated_resources)


def _host_ports(spec: wire.PodSpec) -> Iterator[HostPort]:
    sidecars = (container for container in spec.init_containers if container.restart_policy == "Always")
    for container in (*spec.containers, *sidecars):
        for port in container.ports:
            if number := port.host_port or (port.container_port if spec.host_network else 0):
                yield HostPort(number, port.protocol or "TCP", port.host_ip or "0.0.0.0")


def _unjudged(spec: wire.PodSpec) -> Iterator[str]:
    if spec.scheduler_name not in ("", "default-scheduler"):
        yield f"its own scheduler, {spec.scheduler_name}"
    if spec.resource_claims:
        yield "resource claims"
    if any(is_read_two_ways(term.namespace_selector) for term in spec.affinity.pod_affinity.required):
        yield "an affinity whose namespaceSelector only excludes"
    for volume in spec.volumes:
        generated = volume.config_map or volume.secret or volume.projected or volume.downward_api or volume.image
        unattached = volume.empty_dir or volume.host_path or volume.nfs or volume.csi
        if not (generated or unattached or volume.persistent_volume_claim or volume.ephemeral):
            yield f"a volume of an unknown kind, {volume.name}"
