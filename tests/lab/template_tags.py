"""Holds a group's template tags against the Node that one of its machines would register."""

from lightkube.utils.quantity import parse_quantity

from tests.lab import nodeadm

_TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"


def check_tags_against_node(tags, kubelet, instance_type, zone, disk_gib):
    node = nodeadm.node_object(kubelet, instance_id="i-1", instance_type=instance_type, zone=zone, disk_gib=disk_gib)
    labels, taints, resources = (_under(tags, f"{_TEMPLATE}{kind}/") for kind in ("label", "taint", "resources"))
    # The EBS driver sets this one.
    assert labels.pop("topology.ebs.csi.aws.com/zone") == zone
    assert kubelet.labels.items() <= labels.items() <= node["metadata"]["labels"].items()
    assert taints == {each["key"]: f"{each['value']}:{each['effect']}" for each in node["spec"]["taints"]}
    allocatable = node["status"]["allocatable"]
    assert resources.keys() == allocatable.keys()
    for name, promised in resources.items():
        share = parse_quantity(promised) / parse_quantity(allocatable[name])
        assert 0.9 < share <= 1 if name in ("memory", "ephemeral-storage") else share == 1, (instance_type, name)


def _under(tags, prefix):
    return {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}
