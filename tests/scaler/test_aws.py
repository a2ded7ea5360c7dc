"""boto3 against the lab's stand-in for AWS, which needs none of the lab's programs."""

import time
from unittest.mock import Mock

import pytest
from msgspec.structs import replace
from werkzeug.wrappers import Response

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.aws.instance_types import look_up_instance_type
from eks_spot.aws.prices import LivePrices
from eks_spot.aws.session import new_session
from eks_spot.catalog.instance_types import known_types
from eks_spot.controller.actions import Resize, Terminate
from eks_spot.model.errors import Unavailable
from eks_spot.writes import carry_out
from tests.builders import group, snapshot
from tests.lab.cloud import auto_scaling
from tests.lab.cloud.replies import xml_reply
from tests.lab.cloud.server import Cloud


@pytest.fixture(scope="module")
def running_cloud():
    cloud = Cloud()
    yield cloud
    cloud.stop()


@pytest.fixture
def cloud(running_cloud, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", running_cloud.url)
    return running_cloud


def create_groups(cluster, names):
    session = new_session()
    template = session.client("ec2").create_launch_template(
        LaunchTemplateName=cluster, LaunchTemplateData={"KeyName": "k"}
    )
    specification = {"LaunchTemplateId": template["LaunchTemplate"]["LaunchTemplateId"], "Version": "1"}
    client = session.client("autoscaling")
    for name in names:
        client.create_auto_scaling_group(
            AutoScalingGroupName=name,
            MinSize=0,
            MaxSize=5,
            AvailabilityZones=["us-east-1a"],
            MixedInstancesPolicy={
                "LaunchTemplate": {
                    "LaunchTemplateSpecification": specification,
                    "Overrides": [{"InstanceType": "m5.large"}],
                }
            },
            Tags=[{"Key": f"k8s.io/cluster-autoscaler/{key}", "Value": "owned"} for key in ("enabled", cluster)],
        )
    return AutoScaling(session, cluster)


def test_it_finds_every_page_of_its_own_clusters_groups_and_no_others(cloud):
    create_groups("theirs", ["theirs"])
    names = [f"many-{number}" for number in range(101)]
    assert [each.name for each in create_groups("many", names).groups()] == names


def test_a_sudden_empty_list_of_groups_is_believed_only_once_it_has_lasted(cloud):
    clock = Mock(return_value=0)
    groups = AutoScaling(new_session(), "brief", clock)
    assert groups.groups() == []
    create_groups("brief", ["brief"])
    assert len(groups.groups()) == 1
    new_session().client("autoscaling").delete_auto_scaling_group(AutoScalingGroupName="brief")
    with pytest.raises(Unavailable, match="lists none"):
        groups.groups()
    clock.return_value = 121
    assert groups.groups() == []


def test_resizing_and_terminating_hold_to_their_conditions(cloud):
    groups, cluster_with_no_nodes = create_groups("one", ["one"]), Mock(**{"pages.return_value": []})

    def after(write):
        carry_out(write, cluster_with_no_nodes, groups, None)
        cloud.auto_scaling.reconcile()
        return groups.group("one").desired

    assert after(Resize("one", expected=1, desired=3)) == 0
    assert after(Resize("one", expected=0, desired=2)) == after(Resize("one", expected=0, desired=2)) == 2
    assert after(Resize("one", expected=2, desired=1)) == 2, "AWS would choose an instance to end"
    ending = Terminate("one", groups.group("one").instances[0].id, node=None)
    for state in next(each for each in auto_scaling.groups() if each.name == "one").instance_states:
        state.lifecycle_state = "InService"
    assert after(ending) == after(ending) == 1


def test_prices_come_from_every_page_and_spot_is_dropped_once_stale(cloud, monkeypatch):
    types = dict.fromkeys([name for name in known_types() if name.endswith(".large")])
    groups = snapshot(groups=[group("spot", "2", types), group("fallback", "2", types, market="on-demand")]).groups
    source, now = LivePrices(new_session()), time.time()
    prices = source(groups, now)
    assert all(prices.spot[name, "us-east-1c"] == cloud.market.spot(name, "us-east-1c") for name in types)
    assert all(prices.on_demand[name] == cloud.market.on_demand(name) for name in types)

    refusal = {"Response": {"Errors": {"Error": {"Code": "UnauthorizedOperation", "Message": "no"}}}}
    monkeypatch.setattr(cloud.market, "describe_spot_price_history", lambda _: xml_reply(refusal, 403))
    assert source(groups, now + 600) == prices
    assert source(groups, now + 7200).spot == {}


def test_a_proxys_error_page_is_no_crash(cloud, monkeypatch):
    monkeypatch.setattr(cloud.auto_scaling, "answer", lambda _: Response("upstream connect error", 403))
    with pytest.raises(Unavailable):
        AutoScaling(new_session(), "any").set_desired("any", 1)


@pytest.mark.parametrize(("name", "value"), [("AWS_ENDPOINT_URL", "127.0.0.1:9"), ("AWS_REGION", "us east")])
def test_a_malformed_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    for connect in (LivePrices, lambda session: AutoScaling(session, "any")):
        with pytest.raises(Unavailable, match=value):
            connect(new_session())


def test_aws_describes_a_type_as_the_table_does(cloud):
    assert replace(look_up_instance_type("g6.12xlarge"), edition=1) == known_types()["g6.12xlarge"]
    with pytest.raises(Unavailable):
        look_up_instance_type("m99.large")
