"""The EKS image that a pool's nodes run. A new one rolls the pool, so it moves only when the user says so."""

import re
from collections.abc import Sequence

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.instance_types import Architecture
from eks_spot.model.errors import BadInput, Unavailable
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.lookups import lookup_errors

LATEST = "latest"


class NodeImages:
    """One image for each architecture and variant, kept in the stack's state, and shared by the shapes that need it.

    Without a release, the id that was last chosen stays until the Kubernetes version or the region changes.
    """

    def __init__(
        self,
        name: str,
        *,
        kubernetes_version: pulumi.Input[str],
        region: str,
        release: pulumi.Input[str] | None,
        after: Sequence[pulumi.Resource],
        parent: pulumi.Resource,
    ) -> None:
        self._name, self._version, self._region, self._release = name, kubernetes_version, region, release
        self._after, self._parent = after, parent
        self._kept: dict[str, pulumi.Stash] = {}

    def id_for(self, architecture: Architecture, *, nvidia: bool) -> pulumi.Output[str]:
        variant = "nvidia" if nvidia else "standard"
        name = f"{self._name}-{architecture}-{variant}"
        if name not in self._kept:
            release = LATEST if self._release is None else self._release
            self._kept[name] = self._keep(name, derive(self._look_up, self._version, architecture, variant, release))
        # Its `output` is the first id that it ever had, to which dropping `ami_release` would go back.
        return self._kept[name].input

    def _keep(self, name: str, image_id: pulumi.Input[str]) -> pulumi.Stash:
        return pulumi.Stash(
            name,
            input=image_id,
            opts=pulumi.ResourceOptions(
                parent=self._parent,
                ignore_changes=["input"] if self._release is None else [],
                # A replacement takes the new input, ignored or not.
                replacement_trigger=derive(lambda version: f"{self._region}/{version}", self._version),
                # An upgrade that the control plane refuses must leave the old id here.
                depends_on=list(self._after),
                # Inherited from a protected cluster, it would forbid every upgrade.
                protect=False,
            ),
        )

    def _look_up(self, version: str, architecture: Architecture, variant: str, release: str) -> str:
        named = f"amazon-eks-node-al2023-{architecture}-{variant}-{version}-{release}"
        folder = f"/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/{architecture}/{variant}"
        path = f"{folder}/{'recommended' if release == LATEST else named}/image_id"
        try:
            with lookup_errors():
                return aws.ssm.get_parameter(name=path, opts=pulumi.InvokeOptions(parent=self._parent)).insecure_value
        except Unavailable as error:
            asked = f"the Kubernetes version is {version}" if release == LATEST else f"ami_release is {release!r}"
            raise BadInput(
                f"{asked}, and for {path} AWS says: {error}; give an ami_release that "
                f"`aws ssm get-parameters-by-path --recursive --path {folder}` lists, or an ami_id"
            ) from error


def checked_release(release: object) -> str:
    if not isinstance(release, str) or not re.fullmatch(f"{LATEST}|v[0-9]{{8}}", release):
        raise BadInput(f'ami_release is {release!r}; give "{LATEST}", or a release of EKS\'s image such as "v20260930"')
    return release
