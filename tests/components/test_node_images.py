"""Mocks keep no state, so these show what the engine is asked to keep. The lab's stack changes show that it does."""

import pulumi
import pytest

from pulumi_eks_spot import SpotNodePool
from pulumi_eks_spot.offline import SampleAccount, evaluate, evaluate_ready_stack
from tests.components.accounts import WithClusters
from tests.components.declared import bare_cluster, of_kind, only, waits_for, with_cluster, with_pool

FOLDER = "/aws/service/eks/optimized-ami/1.36/amazon-linux-2023"


class Echoing(SampleAccount):
    """An image's id is its parameter's name."""

    def call(self, args):
        return ({"insecureValue": args.args["name"]}, []) if "getParameter" in args.token else super().call(args)


class Remembering(SampleAccount):
    def new_resource(self, args):
        if "-image-" in args.name:
            return "id", {"input": "ami-last", "output": "ami-first"}
        return super().new_resource(args)


def kept_images(declared):
    return [each for name, each in of_kind(declared, "Stash").items() if "-image-" in name]


def kept_image(declared):
    (kept,) = kept_images(declared)
    return kept


def images(declared):
    templates = of_kind(declared, "LaunchTemplate").items()
    return {name: each.inputs["imageId"] for name, each in templates if "imageId" in each.inputs}


def test_every_shape_takes_the_image_that_was_last_chosen_whatever_is_recommended_now():
    declared = with_pool(Remembering(), sizes=["2x8", "4x16"])
    assert set(images(declared).values()) == {"ami-last"}
    assert kept_image(declared).ignore_changes == ["input"]


def test_a_new_kubernetes_version_chooses_again_once_the_control_plane_has_it():
    def at(version):
        return with_cluster(kubernetes_version=version, general_pool=True, sizes=["2x8"], autoscaler=False)

    old, new = at("1.34"), at("1.35")
    assert [kept_image(each).replacement_trigger for each in (old, new)] == ["us-east-1/1.34", "us-east-1/1.35"]
    assert "Cluster c-eksCluster" in waits_for(new, kept_image(new))


@pytest.mark.parametrize(
    ("arguments", "parameter"),
    [
        ({"like": "m5.large", "ami_release": "latest"}, "x86_64/standard/recommended"),
        (
            {"like": "m6g.large", "ami_release": "v20260930"},
            "arm64/standard/amazon-eks-node-al2023-arm64-standard-1.36-v20260930",
        ),
        ({"gpus": 1, "ami_release": "v20260930"}, "x86_64/nvidia/amazon-eks-node-al2023-x86_64-nvidia-1.36-v20260930"),
    ],
)
def test_a_release_that_is_asked_for_is_taken_at_each_update(arguments, parameter):
    declared = with_pool(Echoing(), **arguments)
    assert set(images(declared).values()) == {f"{FOLDER}/{parameter}/image_id"}
    assert kept_image(declared).ignore_changes == []


@pytest.mark.parametrize(
    ("arguments", "parameter"),
    [
        ({"like": "m6g.large"}, "1.36/arm64/latest"),
        ({"gpus": 1, "ami_release": "v1.50.0"}, "1.36-nvidia/x86_64/1.50.0"),
    ],
)
def test_bottlerocket_has_releases_of_its_own_and_ignores_the_clusters(arguments, parameter):
    def program():
        cluster = bare_cluster(ami_release="v20260101", autoscaler=False)
        SpotNodePool("p", cluster=cluster, ami_family="bottlerocket", **arguments)

    declared = evaluate(program, account=Echoing())
    assert set(images(declared).values()) == {f"/aws/service/bottlerocket/aws-k8s-{parameter}/image_id"}
    assert "bottlerocket" in kept_image(declared).name


def test_each_architecture_of_a_pool_keeps_its_own_image():
    declared = with_pool(Echoing(), like=["m5.large", "m6g.large"], on_demand_fallback=False)
    assert images(declared) == {
        "p-spot-2x8": f"{FOLDER}/x86_64/standard/recommended/image_id",
        "p-spot-2x8-arm64": f"{FOLDER}/arm64/standard/recommended/image_id",
    }


def test_a_pool_follows_the_clusters_release_unless_it_names_an_image():
    def program():
        cluster = bare_cluster(ami_release=pulumi.Output.from_input("v20260101"), autoscaler=False)
        for name, own in {"a": {}, "b": {"ami_release": "v20260202"}, "c": {"ami_id": "ami-mine"}}.items():
            SpotNodePool(name, cluster=cluster, like="m5.large", on_demand_fallback=False, **own)

    declared = evaluate(program, account=Echoing())
    found = {name[0]: image.rpartition("-")[2] for name, image in images(declared).items()}
    assert found == {"a": "v20260101/image_id", "b": "v20260202/image_id", "c": "mine"}
    assert len(kept_images(declared)) == 2


def test_the_ready_stack_moves_only_the_pools_image_and_only_when_told(ready_stack):
    told = evaluate_ready_stack({"scalerImage": "scaler:1", "amiRelease": "latest"})
    assert [kept_image(each).ignore_changes for each in (ready_stack, told)] == [["input"], []]
    assert "releaseVersion" not in only(told, "NodeGroup").inputs
    assert "demo-system" in of_kind(told, "LaunchTemplate").keys() - images(told).keys()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ami_release": "1.36.0-20260930"}, "ami_release is '1.36.0-20260930'; give \"latest\""),
        ({"ami_release": "latest", "ami_id": "ami-1"}, "keep one"),
        ({"ami_release": "v19990101"}, "ami_release is 'v19990101'.*couldn't find.*get-parameters-by-path"),
        ({}, "the Kubernetes version is 1.36.*couldn't find"),
    ],
)
def test_an_image_that_cannot_be_had_is_refused_with_the_remedy(arguments, message):
    with pytest.raises(ValueError, match=message):
        with_pool(WithClusters(lacking=["getParameter"]), like="m5.large", **arguments)
