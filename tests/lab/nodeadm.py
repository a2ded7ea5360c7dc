"""The Node that an Amazon Linux 2023 machine registers, from its user data and its type's facts.

It follows nodeadm's and the kubelet's rules, and shares no code with the product. It never sees a group's tags.
"""

import email
import re
from dataclasses import dataclass, field

import yaml
from lightkube.utils.quantity import parse_quantity
from moto.ec2.models.instance_types import INSTANCE_TYPES

_PARTITIONS_MIB = 76


class WouldNotJoin(Exception):
    pass


@dataclass
class Kubelet:
    labels: dict = field(default_factory=dict)
    taints: list = field(default_factory=list)
    config: dict = field(default_factory=dict)


def read_user_data(text):
    """The cluster to join, and the kubelet's settings."""
    parts = [
        part for part in email.message_from_string(text).walk() if part.get_content_type() == "application/node.eks.aws"
    ]
    if not parts:
        raise WouldNotJoin("the user data has no NodeConfig part")
    cluster, kubelet, flags = {}, Kubelet(), []
    for document in (yaml.safe_load(part.get_payload()) for part in parts):
        if (document.get("apiVersion"), document.get("kind")) != ("node.eks.aws/v1alpha1", "NodeConfig"):
            raise WouldNotJoin("the user data's part is no NodeConfig")
        cluster |= document["spec"].get("cluster", {})
        kubelet.config |= document["spec"].get("kubelet", {}).get("config", {})
        flags += document["spec"].get("kubelet", {}).get("flags", [])
    for word in " ".join(flags).split():
        flag, _, values = word.partition("=")
        if flag == "--node-labels":
            kubelet.labels |= dict(pair.split("=") for pair in values.split(","))
        elif flag == "--register-with-taints":
            found = (
                re.fullmatch(r"(?P<key>[^=:]+)=?(?P<value>[^=:]*):(?P<effect>\w+)", each) for each in values.split(",")
            )
            kubelet.taints += [match.groupdict() for match in found]
        else:
            raise WouldNotJoin(f"the kubelet has no flag {flag}")
    check_labels(kubelet)
    return cluster, kubelet


def check_labels(kubelet):
    for key in kubelet.labels:
        domain = f".{key.rpartition('/')[0]}"
        if domain.endswith((".kubernetes.io", ".k8s.io")) and not domain.endswith(
            (".node.kubernetes.io", ".kubelet.kubernetes.io")
        ):
            raise WouldNotJoin(f"the kubelet refuses the label {key}")


def node_object(kubelet, *, instance_id, instance_type, zone, disk_gib, offers_gpus=True):
    facts, name = INSTANCE_TYPES[instance_type], f"{instance_id}.ec2.internal"
    network, cores = facts["NetworkInfo"], facts["VCpuInfo"]["DefaultVCpus"]
    own_max_pods = (
        network["NetworkCards"][0]["MaximumNetworkInterfaces"] * (network["Ipv4AddressesPerInterface"] - 1) + 2
    )
    reserved = {
        "cpu": f"{int(sum([60, 10, 5, 5, *[2.5] * cores][:cores]))}m",
        "memory": f"{11 * own_max_pods + 255}Mi",
        "ephemeral-storage": "1Gi",
        **kubelet.config.get("kubeReserved", {}),
    }
    advertised = facts["MemoryInfo"]["SizeInMiB"]
    # The least that real nodes of about that size have reported.
    memory = int(max(advertised * 0.933, advertised * 0.969 - 340)) * 2**20
    disk = (disk_gib * 1024 - _PARTITIONS_MIB) * 2**20
    gpus = sum(gpu["Count"] for gpu in facts.get("GpuInfo", {}).get("Gpus", [])) if offers_gpus else 0
    counted = {"pods": kubelet.config.get("maxPods", own_max_pods), **({"nvidia.com/gpu": gpus} if gpus else {})}
    capacity = {"cpu": cores, "memory": memory, "ephemeral-storage": disk, **counted}
    eviction = {"memory": 100 * 2**20, "ephemeral-storage": disk // 10}
    allocatable = {
        key: amount - parse_quantity(reserved.get(key, "0")) - eviction.get(key, 0) for key, amount in capacity.items()
    }
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "arm64" if "arm64" in facts["ProcessorInfo"]["SupportedArchitectures"] else "amd64",
        "node.kubernetes.io/instance-type": instance_type,
        "topology.kubernetes.io/region": zone[:-1],
        "topology.kubernetes.io/zone": zone,
    }
    return {
        "metadata": {"name": name, "labels": labels | kubelet.labels},
        "spec": {"providerID": f"aws:///{zone}/{instance_id}", "taints": kubelet.taints},
        "status": {
            "capacity": {key: str(amount) for key, amount in capacity.items()},
            "allocatable": {key: str(amount) for key, amount in allocatable.items()},
        },
    }
