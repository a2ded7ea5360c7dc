"""The longest and oddest names that the components take, against the limits in botocore's models of AWS."""

import re

import botocore.session
import pytest

from pulumi_eks_spot import ClusterAutoscaler, ScalerSettings, SpotCluster, SpotNodePool
from pulumi_eks_spot.offline import evaluate
from tests.components.declared import of_kind, only

AUTOMATIC_SUFFIX = "-0a1b2c3"


@pytest.fixture(scope="module")
def declared():
    def program():
        cluster = SpotCluster("sg-A_".ljust(32, "c"), autoscaler=False, irsa=True, sizes=["2x8"])
        SpotNodePool("P_".ljust(48, "p"), cluster=cluster, like=["g5g.16xlarge", "c5n.large"])
        ClusterAutoscaler("A_".ljust(48, "a"), cluster=cluster, scaler=ScalerSettings())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pulumi_eks_spot.autoscaler.require_docker", lambda: None)
        return evaluate(program)


def assert_within(value, service, operation, *path):
    shape = botocore.session.get_session().get_service_model(service).operation_model(operation).input_shape
    for member in path:
        shape = shape.members[member]
    limits = shape.metadata
    assert limits.get("min", 0) <= len(value) <= limits["max"], value
    # Some patterns name ranges of surrogates, which Python's re does not take.
    if "\\u" not in (pattern := limits.get("pattern", ".*")):
        assert re.fullmatch(pattern, value), value


@pytest.mark.parametrize(
    ("kind", "parameter"),
    [
        ("iam/role:Role", ("iam", "CreateRole", "RoleName")),
        ("RolePolicy", ("iam", "PutRolePolicy", "PolicyName")),
        ("InstanceProfile", ("iam", "CreateInstanceProfile", "InstanceProfileName")),
        ("LaunchTemplate", ("autoscaling", "CreateAutoScalingGroup", "LaunchTemplate", "LaunchTemplateName")),
        ("Group", ("autoscaling", "CreateAutoScalingGroup", "AutoScalingGroupName")),
        ("LifecycleHook", ("autoscaling", "PutLifecycleHook", "LifecycleHookName")),
        ("EventRule", ("events", "PutRule", "Name")),
        ("Repository", ("ecr", "CreateRepository", "repositoryName")),
        ("eks/cluster:Cluster", ("eks", "CreateCluster", "name")),
    ],
)
def test_names_fit(declared, kind, parameter):
    resources = of_kind(declared, kind).values()
    assert resources
    for each in resources:
        assert_within(each.inputs.get("name", each.name + AUTOMATIC_SUFFIX), *parameter)


def test_so_does_the_event_pattern_and_no_security_group_is_named_like_an_id(declared):
    assert_within(only(declared, "EventRule").inputs["eventPattern"], "events", "PutRule", "EventPattern")
    assert not only(declared, "SecurityGroup").name.startswith("sg-")
