"""The public parameters that name EKS's images."""

import time
from itertools import product
from typing import NamedTuple

from moto.ssm.models import Parameter

from tests.lab.cloud import backends

_VERSIONS = ("1.34", "1.35", "1.36")


class Image(NamedTuple):
    name: str
    architecture: str
    nvidia: bool
    version: str
    bottlerocket: bool = False


class Images:
    def __init__(self, lock):
        self._lock, self.by_id = lock, {}
        self._unused = (key for key, image in list(backends.ec2().amis.items()) if image.platform != "windows")

    def publish(self, release):
        """An image for each version and variant, which becomes the recommended one."""
        with self._lock:
            for version, kind, variant in product(_VERSIONS, ("x86_64", "arm64"), ("standard", "nvidia")):
                name = f"{kind}-{variant}-{version}-{release}"
                image = self._new(Image(name, kind, variant == "nvidia", version))
                folder = f"/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/{kind}/{variant}"
                for entry in ("recommended", f"amazon-eks-node-al2023-{name}"):
                    _put(f"{folder}/{entry}/image_id", image)
                image = self._new(Image(f"bottlerocket-{name}", kind, variant == "nvidia", version, bottlerocket=True))
                flavour = "-nvidia" if variant == "nvidia" else ""
                _put(f"/aws/service/bottlerocket/aws-k8s-{version}{flavour}/{kind}/latest/image_id", image)

    def name_of(self, image):
        return self.by_id[image].name

    def _new(self, image):
        self.by_id[key := next(self._unused)] = image
        return key

    def in_templates(self):
        """The names of those that the launch templates' latest versions have."""
        with self._lock:
            latest = [each.latest_version().data for each in backends.ec2().launch_templates.values()]
        return {self.name_of(data["ImageId"]) for data in latest if data.get("ImageId")}


def _put(name, value):
    parameter = Parameter(
        account_id=backends.ACCOUNT,
        name=name,
        value=value,
        parameter_type="String",
        description=None,
        allowed_pattern=None,
        keyid=None,
        last_modified_date=time.time(),
        version=1,
        data_type="text",
    )
    backends.ssm()._parameters[name] = [parameter]  # PutParameter refuses names under /aws
