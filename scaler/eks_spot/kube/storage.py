"""From claims, volumes and their attachments to the model's, and what they add to a pod's needs."""

from collections import Counter
from collections.abc import Mapping

from msgspec import field
from msgspec.structs import astuple, replace

from eks_spot.kube import wire
from eks_spot.kube.pod_classes import shared_class
from eks_spot.kube.selectors import node_terms
from eks_spot.model import keys
from eks_spot.model.pods import Pod, in_both
from eks_spot.model.selectors import Requirement, Selector, VolumeRequirement
from eks_spot.model.storage import ATTACHABLE, EBS_DRIVER, AttachLimits, Attachment, Claim, Volume


class _ClaimSpec(wire.Wire):
    volume_name: str = ""
    access_modes: tuple[str, ...] = ()


class WireClaim(wire.Object):
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)


class _Csi(wire.Wire):
    driver: str = ""


class _VolumeAffinity(wire.Wire):
    required: wire.NodeSelector | None = None


class _VolumeSpec(wire.Wire):
    node_affinity: _VolumeAffinity = field(default_factory=_VolumeAffinity)
    csi: _Csi = field(default_factory=_Csi)
    aws_elastic_block_store: wire.Present | None = None
    local: wire.Present | None = None
    host_path: wire.Present | None = None


class WireVolume(wire.Object):
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)


class _Source(wire.Wire):
    persistent_volume_name: str = ""


class _AttachmentSpec(wire.Wire):
    attacher: str = ""
    node_name: str = ""
    source: _Source = field(default_factory=_Source)


class WireAttachment(wire.Object):
    spec: _AttachmentSpec = field(default_factory=_AttachmentSpec)


class _Allocatable(wire.Wire):
    count: int | None = None


class _Driver(wire.Wire):
    name: str
    allocatable: _Allocatable = field(default_factory=_Allocatable)


class _CsiNodeSpec(wire.Wire):
    drivers: tuple[_Driver, ...] | None = None


class WireCsiNode(wire.Object):
    spec: _CsiNodeSpec = field(default_factory=_CsiNodeSpec)


def read_claim(claim: WireClaim) -> Claim:
    shared = {"ReadWriteMany", "ReadOnlyMany"}.issuperset(claim.spec.access_modes or [""])
    # One that is being deleted cannot be used by a new pod.
    volume = "" if claim.metadata.deletion_timestamp else claim.spec.volume_name
    return Claim(claim.metadata.key, volume, single_writer=not shared)


def read_volume(volume: WireVolume) -> Volume:
    spec, labels = volume.spec, volume.metadata.labels
    # Older volumes say where they are by labels, which the scheduler still honours.
    by_labels = tuple(
        Requirement(key, "In", tuple(labels[written].split("__")))
        for key in (keys.ZONE_LABEL, keys.REGION_LABEL)
        for written in (key, keys.OLDER_LABELS[key])
        if written in labels
    )
    terms = [by_labels + term for term in node_terms(spec.node_affinity.required)]
    if spec.aws_elastic_block_store:
        terms = [term + _for_the_ebs_driver(term) for term in terms]
    return Volume(
        name=volume.metadata.name,
        driver=EBS_DRIVER if spec.aws_elastic_block_store else spec.csi.driver,
        node_terms=tuple(tuple(VolumeRequirement(*astuple(each)) for each in term) for term in terms),
        local=bool(spec.local or spec.host_path),
    )


def _for_the_ebs_driver(term: Selector) -> Selector:
    """The scheduler looks for an in-tree volume's zone under the label that the driver sets once it has started."""
    zone_labels = (keys.ZONE_LABEL, keys.OLDER_LABELS[keys.ZONE_LABEL])
    return tuple(replace(each, key=keys.EBS_ZONE_LABEL) for each in term if each.key in zone_labels)


def read_attachment(attachment: WireAttachment) -> Attachment:
    spec = attachment.spec
    return Attachment(spec.node_name, spec.source.persistent_volume_name, spec.attacher)


def read_attach_limits(node: WireCsiNode) -> AttachLimits:
    counts = ((ATTACHABLE + driver.name, driver.allocatable.count) for driver in node.spec.drivers or ())
    return AttachLimits(node.metadata.name, tuple((name, count) for name, count in counts if count is not None))


def with_volumes(pod: Pod, claims: Mapping[str, Claim], volumes: Mapping[str, Volume]) -> Pod:
    asked, attached, local_volume = pod.pod_class, Counter[str](), pod.local_volume
    for name in (*pod.claims, *pod.own_claims):
        claim = claims.get(f"{pod.namespace}/{name}")
        if not (volume := volumes.get(claim.volume) if claim else None):
            asked = replace(asked, unjudged=asked.unjudged or f"a claim with no known volume, {name}")
            continue
        asked = replace(asked, node_terms=in_both(asked.node_terms, volume.node_terms))
        attached[ATTACHABLE + volume.driver] += 1
        if volume.local and name in pod.claims:
            local_volume = local_volume or name
    asked = shared_class(replace(asked, extras=(*asked.extras, *attached.items())))
    return replace(pod, pod_class=asked, local_volume=local_volume)
