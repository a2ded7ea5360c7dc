"""What a program may change, or a release, without replacing anything."""

import pytest
from msgspec.structs import replace

from eks_spot.catalog.choice import GENERAL_SIZES
from eks_spot.catalog.instance_types import known_types
from pulumi_eks_spot import SpotCluster, SpotNodePool
from pulumi_eks_spot.offline import evaluate
from tests.components.declared import PREBUILT, of_kind, types_of, with_pool

IN_PLACE = {
    "ConfigMap": {"data"},
    "Deployment": {"spec"},
    "VpcEndpoint": {"routeTableIds"},
    # Its transform keeps the control plane's subnets; the lab's engine shows that.
    "Cluster": {"privateSubnetIds"},
}
"""The inputs that may change, since their providers update them in place."""


def stack(zones="bc", sizes=("2x8", "8x32"), like=("c6i.large", "m6g.large"), pools=("a",), labels=("x", "y")):
    def program():
        cluster = SpotCluster("c", zones=[f"us-east-1{each}" for each in zones], sizes=sizes, scaler=PREBUILT)
        SpotNodePool("gpu", cluster=cluster, gpus=1)
        for name in pools:
            taints = dict.fromkeys(labels, "NoSchedule")
            SpotNodePool(name, cluster=cluster, like=like, labels=dict.fromkeys(labels, "1"), taints=taints)

    return evaluate(program)


def changes(before, after):
    """By kind. A resource that is gone fails here."""
    now, found = {each.urn: each for each in after}, {}
    for each in before:
        inputs = now[each.urn].inputs
        differing = {key for key in each.inputs | inputs if each.inputs.get(key) != inputs.get(key)}
        if differing := differing - {*each.ignore_changes}:
            found.setdefault(each.type.rpartition(":")[2], set()).update(differing)
    return found


@pytest.fixture(scope="module")
def before():
    return stack()


def test_reordering_lists_changes_nothing(before):
    after = stack(zones="cb", sizes=("8x32", "2x8"), like=("m6g.large", "c6i.large"), labels=("y", "x"))
    assert (changes(before, after), len(after)) == ({}, len(before))


@pytest.mark.parametrize(
    "growth",
    [
        {"zones": "bcd"},
        {"sizes": ("4x16", "2x8", "8x32"), "like": ("r6i.large", "c6i.large", "m6g.large")},
        {"pools": ("0", "a")},
    ],
)
def test_a_new_zone_shape_or_pool_only_adds(before, growth):
    after = stack(**growth)
    assert len(after) > len(before)
    assert all(keys <= IN_PLACE[kind] for kind, keys in changes(before, after).items())


def test_a_newer_table_of_types_only_lengthens_the_lists(before, monkeypatch):
    newcomers = [
        replace(known_types()["m6i.large"], name="m12i.large", edition=2),
        replace(known_types()["g6.xlarge"], name="g12.large", vcpus=2, memory_mib=8192, edition=2),
    ]
    for each in newcomers:
        monkeypatch.setitem(known_types(), each.name, each)
    after = stack()
    assert (changes(before, after), len(after)) == ({"Group": {"mixedInstancesPolicy"}}, len(before))
    assert types_of(of_kind(after, "Group")["c-general-spot-2x8-us-east-1b"])[-1] == "m12i.large"


def test_a_new_type_with_less_memory_does_not_rename_its_shape(monkeypatch):
    before = stack(sizes=["2x5.1"])
    smaller = replace(known_types()["c5n.large"], name="c12n.large", memory_mib=5300, edition=2)
    monkeypatch.setitem(known_types(), smaller.name, smaller)
    assert of_kind(stack(sizes=["2x5.1"]), "Group").keys() == of_kind(before, "Group").keys()


@pytest.mark.parametrize(
    ("fewer", "more"),
    [
        ({}, {"sizes": [*GENERAL_SIZES, "32x128"]}),
        ({"sizes": GENERAL_SIZES[1:]}, {"sizes": GENERAL_SIZES}),
        ({"instance_types": ["r5.xlarge"]}, {"instance_types": ["r5.xlarge", "r4.xlarge"]}),
        ({"like": "r5.xlarge"}, {"like": ["r5.xlarge", "r4.xlarge"]}),
    ],
)
def test_a_pool_that_is_asked_for_more_keeps_every_group(fewer, more):
    assert of_kind(with_pool(**fewer), "Group").keys() <= of_kind(with_pool(**more), "Group").keys()
