"""Persistent volumes, as far as they decide where a pod may run and when a node may go."""

from msgspec import Struct

from eks_spot.model.resources import Extras
from eks_spot.model.selectors import Selector

ATTACHABLE = "attachable-volumes/"
"""With a driver's name, an extra resource. Unlike any other, a node that does not list it has no limit."""
EBS_DRIVER = "ebs.csi.aws.com"


class Claim(Struct, frozen=True):
    key: str
    volume: str
    """Empty until it is bound."""
    single_writer: bool


class Volume(Struct, frozen=True):
    name: str
    driver: str = ""
    node_terms: tuple[Selector, ...] = ((),)
    local: bool = False


class Attachment(Struct, frozen=True):
    """A VolumeAttachment. It outlasts its pod until the driver has let go."""

    node: str
    volume: str
    driver: str


class AttachLimits(Struct, frozen=True):
    """From a CSINode."""

    node: str
    limits: Extras
