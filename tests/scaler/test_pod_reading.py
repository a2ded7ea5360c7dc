import json

import msgspec
import pytest

from eks_spot.kube import wire
from eks_spot.kube.objects import read_node
from eks_spot.kube.pods import read_pod
from eks_spot.model.errors import BadInput
from eks_spot.model.resources import GIB, parse_quantity
from tests.builders import pod


def read(item):
    return read_pod(msgspec.convert(item, wire.Pod))


def container(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu}}, **more}


@pytest.mark.parametrize(
    ("name", "quantity", "amount"),
    [
        ("cpu", "0.5", 500),
        ("cpu", 0.1, 100),
        ("cpu", 2, 2000),
        ("cpu", "1500u", 2),
        ("memory", "1.5Gi", 3 * GIB // 2),
        ("memory", "129e6", 129_000_000),
        ("memory", "1k", 1000),
        ("memory", "1E", 10**18),
        ("memory", "1e999", 2**63 - 1),
        ("memory", "128974848000m", 128_974_848),
    ],
)
def test_quantities(name, quantity, amount):
    assert parse_quantity(name, quantity) == amount


@pytest.mark.parametrize("quantity", ["", "4GB", "-1", "1,5", "nan"])
def test_a_bad_quantity_is_refused(quantity):
    with pytest.raises(BadInput, match="memory is"):
        parse_quantity("memory", quantity)


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({"containers": [container("100m"), container("200m")]}, 300),
        ({"containers": [{"resources": {"limits": {"cpu": "1"}}}]}, 1000),
        ({"initContainers": [container("2")]}, 2000),
        ({"initContainers": [container("100m", restartPolicy="Always")]}, 600),
        ({"initContainers": [container("100m", restartPolicy="Always"), container("1")]}, 1100),
        ({"initContainers": [container("1"), container("100m", restartPolicy="Always")]}, 1000),
        ({"overhead": {"cpu": "250m"}}, 750),
        ({"resources": {"requests": {"cpu": "3"}}}, 3000),
    ],
)
def test_requests_add_up_as_for_the_scheduler(spec, millicores):
    assert read(pod(cpu="500m", **spec)).pod_class.requests.cpu == millicores


def test_a_pod_that_is_being_shrunk_holds_its_old_size():
    item = pod(cpu="500m")
    item["status"]["containerStatuses"] = [{"name": "main", "allocatedResources": {"cpu": "2"}}]
    assert read(item).pod_class.requests.cpu == 2000


def test_finished_and_gated_pods_are_left_out():
    assert read({**pod(), "status": {"phase": "Succeeded"}}) is None
    assert read(pod(schedulingGates=[{"name": "quota"}])) is None


def test_replicas_share_one_class():
    assert read(pod("a")).pod_class is read(pod("b")).pod_class


def test_real_kubectl_output_is_read(samples):
    def items(name):
        return json.loads((samples / "data/files/kubectl" / name).read_bytes())["items"]

    nodes = [read_node(msgspec.convert(item, wire.Node)) for item in items("hardeneks-nodes.json")]
    assert all(node.instance_id.startswith("i-") and node.allocatable.cpu for node in nodes)
    assert all(read(item).pod_class.requests.pods == 1 for item in items("hardeneks-pods.json"))
