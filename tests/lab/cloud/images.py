"""The public parameters that name EKS's images."""

import time
from itertools import product

from moto.ssm.models import Parameter

from tests.lab.cloud import backends


class Images:
    def __init__(self, lock):
        self._lock, self._names = lock, {}
        self._unused = (key for key, image in list(backends.ec2().amis.items()) if image.platform != "windows")

    def publish(self, release):
        """An image for each version and variant, which becomes the recommended one."""
        with self._lock:
            for version, kind, variant in product(
                ("1.34", "1.35", "1.36"), ("x86_64", "arm64"), ("standard", "nvidia")
            ):
                image, name = next(self._unused), f"{kind}-{variant}-{version}-{release}"
                self._names[image] = name
                folder = f"/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/{kind}/{variant}"
                for entry in ("recommended", f"amazon-eks-node-al2023-{name}"):
                    _put(f"{folder}/{entry}/image_id", image)

    def name_of(self, image):
        return self._names[image]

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
