"""A pool and a Scaler on a cluster that Pulumi did not build, and that has its own autoscaler."""

import boto3
import pytest
from botocore.exceptions import ClientError

from tests.end_to_end.first_look import first_look
from tests.lab.programs import CHECKOUT
from tests.lab.workloads import Availability, workload

pytestmark = pytest.mark.lab

POOL, SCALER, ON_PULUMI_EKS = (
    (CHECKOUT / "examples" / name).read_text()
    for name in ("on_terraform_or_eksctl.py", "beside_your_autoscaler.py", "on_pulumi_eks.py")
)
# With no queue, for which the provider would wait half a minute.
BOTH = POOL.replace("    node_role_arn=", '    pod_identity_agent="install",\n    node_role_arn=') + (
    "from pulumi_eks_spot import Scaler\n"
    'if mode := config.get("mode"):\n'
    '    Scaler("scaler", cluster=cluster, mode=mode, preset="eager", image="scaler:1", interruption_queue=False)\n'
)
PRIORITIES = "cluster-autoscaler-priority-expander"
FIRST_TEXT = "# Ask before changing this.\n10:\n  - .*\n50:\n  - -spot-8x32-\n"
SECOND_TEXT = "10: ['.*']\n50: ['-spot-']\n"


def text_of(lab):
    return lab.config_map(PRIORITIES)["data"]["priorities"]


def marked_nodes(lab):
    return [
        node["metadata"]["name"]
        for node in lab.group_nodes()
        if node["spec"].get("unschedulable")
        or "eks-spot-draining" in str(node["spec"].get("taints"))
        or {"eks-spot/marks", "cluster-autoscaler.kubernetes.io/scale-down-disabled"}
        & {*node["metadata"].get("annotations", {})}
    ]


def assert_no_container_can_resize_another_clusters_group(lab, foreign):
    """The autoscaler has its role through IRSA, and the scaler through Pod Identity."""
    foreign.add_group("other", "m5.large", "1930m", {}, tagged_for="theirs-2")
    assert (len(lab.containers), lab.problems) == (2, [])
    for access_key in list(lab.containers):
        client = boto3.Session(access_key, "test").client("autoscaling", endpoint_url=lab.cloud.url)
        with pytest.raises(ClientError, match="AccessDenied"):
            client.set_desired_capacity(AutoScalingGroupName="other-20260101", DesiredCapacity=1)
        assert "not authorized to perform: autoscaling:SetDesiredCapacity" in lab.problems.pop()


def test_what_is_lacking_is_named_in_preview_and_the_scaler_has_a_way_in_and_out(lab, foreign):
    foreign.build_cluster("theirs", "1.35")
    foreign.install_autoscaler(FIRST_TEXT)
    lab.stack.configure(
        clusterName="theirs",
        vpcId=foreign.vpc_id,
        subnetIds=foreign.subnet_ids,
        securityGroupIds=[foreign.security_group_id],
    )
    lab.stack.write(POOL)
    assert "is CONFIG_MAP, which has no access entries" in lab.stack.pulumi("preview", succeeds=False)
    lab.stack.write(SCALER)
    assert "eks-pod-identity-agent was not found on theirs" in lab.stack.pulumi("preview", succeeds=False)
    lab.stack.configure(nodeRoleArn=foreign.role_arn, mode="observe")
    lab.stack.write(ON_PULUMI_EKS)
    assert "prod-eks-pod-identity-agent" in lab.stack.pulumi("preview")

    lab.stack.write(BOTH)
    lab.stack.up()
    lab.deploy(workload("web", "300m", "1Gi", replicas=4, start_time="30s"))
    assert [name.split("-us-")[0] for name in lab.launched_groups()] == ["general-spot-8x32"]
    lab.wait_for("the scaler to look", lambda: "No move. Nodes kept" in lab.processes.logs("scaler-*"))
    assert text_of(lab) == FIRST_TEXT
    look = first_look(lab)
    assert (look.findings, look.status["scaler"]["mode"]) == (set(), "observe")
    assert (look.plan["unpriced"], look.status["total"]["nodes"]) == (0, 2)

    # The user's tiers hold: money only orders the groups within one, and no node moves to a lower one.
    lab.stack.configure(mode="on")
    lab.stack.up()
    lab.wait_for("a ranking", lambda: text_of(lab) != FIRST_TEXT)
    order = [name.split("-us-")[0] for tier in lab.priorities() for name in tier]
    assert order[:4] == ["general-spot-8x32"] * 2 + ["general-spot-2x8"] * 2
    assert len(lab.launched_groups()) == 1
    assert_no_container_can_resize_another_clusters_group(lab, foreign)

    availability = Availability(lab.plane)
    foreign.apply_config_map(PRIORITIES, {"priorities": SECOND_TEXT})
    lab.wait_for("a drain", lambda: "Evicting" in lab.processes.logs("scaler-*"))
    assert text_of(lab) != SECOND_TEXT
    assert marked_nodes(lab)
    assert lab.complaints() == []

    lab.stack.configure(mode="observe")
    lab.stack.up()
    assert (text_of(lab), marked_nodes(lab)) == (SECOND_TEXT, [])
    assert "the scaler was stopped" in lab.config_map("eks-spot-state")["data"]["state"]
    assert availability.finish()[0] == {"web": 3}

    lab.stack.configure(mode="on")
    lab.stack.up()
    lab.wait_for("a ranking", lambda: text_of(lab) != SECOND_TEXT)
    lab.stack.pulumi("config", "rm", "mode")
    lab.stack.up()
    assert (text_of(lab), marked_nodes(lab)) == (SECOND_TEXT, [])
    assert "annotations" not in lab.config_map(PRIORITIES)["metadata"]
    assert lab.left_in_kubernetes("eks-spot") == []
