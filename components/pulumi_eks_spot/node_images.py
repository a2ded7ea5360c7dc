"""The EKS image that a pool's nodes run. A new one rolls the pool, so it moves only when the user says so."""

import re
from collections.abc import Sequence
from enum import StrEnum

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.instance_types import Architecture
from eks_spot.model.errors import BadInput
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.kept import kept
from pulumi_eks_spot.lookups import blame_argument

_LATEST = "latest"


class AmiFamily(StrEnum):
    AL2023 = "al2023"
    BOTTLEROCKET = "bottlerocket"


_RELEASES = {
    AmiFamily.AL2023: ("(v[0-9]{8})", 'EKS\'s image such as "v20260930"'),
    AmiFamily.BOTTLEROCKET: (r"v?([0-9]+\.[0-9]+\.[0-9]+(?:-[0-9a-f]{8})?)", 'Bottlerocket such as "1.50.0"'),
}


class NodeImages:
    """One image for each architecture and variant, kept in the stack's state, and shared by the shapes that need it.

    Without a release, the id that was last chosen stays until the Kubernetes version or the region changes.
    """

    def __init__(
        self,
        name: str,
        *,
        family: AmiFamily = AmiFamily.AL2023,
        kubernetes_version: pulumi.Input[str],
        region: str,
        release: pulumi.Input[str] | None,
        after: Sequence[pulumi.Resource],
        parent: pulumi.Resource,
    ) -> None:
        self._name = name if family is AmiFamily.AL2023 else f"{name}-{family}"
        self._family, self._version, self._region, self._release = family, kubernetes_version, region, release
        self._after, self._parent = after, parent
        self._kept: dict[str, pulumi.Output[str]] = {}

    def id_for(self, architecture: Architecture, *, nvidia: bool) -> pulumi.Output[str]:
        variant = "nvidia" if nvidia else "standard"
        name = f"{self._name}-{architecture}-{variant}"
        if name not in self._kept:
            release = _LATEST if self._release is None else self._release
            self._kept[name] = kept(
                name,
                derive(self._look_up, self._version, architecture, variant, release),
                follows=self._release is not None,
                until_changed=derive(lambda version: f"{self._region}/{version}", self._version),
                after=self._after,
                parent=self._parent,
            )
        return self._kept[name]

    def _look_up(self, version: str, architecture: Architecture, variant: str, release: str) -> str:
        if self._family is AmiFamily.BOTTLEROCKET:
            folder = f"/aws/service/bottlerocket/aws-k8s-{version}-{variant}".removesuffix("-standard")
            folder, entry = f"{folder}/{architecture}", release
        else:
            folder = f"/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/{architecture}/{variant}"
            named = f"amazon-eks-node-al2023-{architecture}-{variant}-{version}-{release}"
            entry = "recommended" if release == _LATEST else named
        path = f"{folder}/{entry}/image_id"
        asked = f"the Kubernetes version is {version}" if release == _LATEST else f"ami_release is {release!r}"
        with blame_argument(
            f"{asked}, and for {path}",
            f"give an ami_release that `aws ssm get-parameters-by-path --recursive --path {folder}` lists, "
            "or an ami_id",
        ):
            return aws.ssm.get_parameter(name=path, opts=pulumi.InvokeOptions(parent=self._parent)).insecure_value


def checked_release(release: object, family: AmiFamily = AmiFamily.AL2023) -> str:
    pattern, example = _RELEASES[family]
    if release == _LATEST:
        return _LATEST
    if not isinstance(release, str) or not (found := re.fullmatch(pattern, release)):
        raise BadInput(f'ami_release is {release!r}; give "{_LATEST}", or a release of {example}')
    return found[1]


def checked_image_id(image_id: object) -> str:
    if not isinstance(image_id, str) or not re.fullmatch(r"ami-\w+", image_id):
        raise BadInput(f"ami_id is {image_id!r}; give an image's id, such as ami-0123456789abcdef0")
    return image_id
