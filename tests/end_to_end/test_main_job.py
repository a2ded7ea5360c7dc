import re

import pytest

from tests.end_to_end.first_look import first_look
from tests.lab.workloads import Availability, workload
from tests.left_behind import Controllers, commands_in

pytestmark = pytest.mark.lab

KEEP = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


def bargain_in(cheap_zone):
    """The 16x32 shape is cheap in one zone. The 2x8 shape is cheaper still, but too small for the test's pods."""

    def share(instance_type, zone):
        if instance_type.endswith(".large"):
            return 0.1
        return 0.3 if instance_type[0] == "c" and instance_type.endswith(".4xlarge") and zone == cheap_zone else 0.4

    return share


def leading_16x32(lab):
    return next(found for tier in lab.priorities() if (found := [name for name in tier if "spot-16x32" in name]))


def controllers(lab):
    """This cluster's, and those of another in the default VPC."""
    from tests.lab.cloud import backends

    (cluster,), ec2 = backends.eks().clusters.values(), backends.ec2()
    network, elsewhere = (
        cluster.resources_vpc_config,
        next(each for each in ec2.describe_subnets() if each.default_for_az),
    )
    its_group = ec2.get_security_group_by_name_or_id("default", elsewhere.vpc_id)
    return (
        Controllers(lab.cloud.url, cluster.name, network["subnetIds"][0], network["clusterSecurityGroupId"]),
        Controllers(lab.cloud.url, "another", elsewhere.id, its_group.id),
    )


def test_up_scale_by_price_consolidate_refresh_and_destroy(lab):
    lab.cloud.market.spot_share = bargain_in("us-east-1b")
    findings = re.findall(r"\[(?:mandatory|advisory)\].*\n(.*)", lab.stack.pulumi("preview", *lab.stack.policy_pack()))
    assert findings and all("not checked" in finding for finding in findings)
    assert lab.stack.docker_builds() == []
    lab.stack.up()
    assert lab.stack.docker_builds() == ["build linux/amd64"]
    assert lab.group_nodes() == []

    lab.wait_for("a live ranking", lambda: leading_16x32(lab) == ["lab-general-spot-16x32-us-east-1b"])
    lab.deploy(workload("web", "1900m", "2Gi", replicas=8, start_time="8s"))
    assert lab.launched_groups() == ["lab-general-spot-16x32-us-east-1b"]

    # Held, or the scaler would follow the price as well and blur what the next scale-up shows.
    first_node = f"/api/v1/nodes/{lab.group_nodes()[0]['metadata']['name']}"
    lab.plane.patch(first_node, {"metadata": {"annotations": {KEEP: "true"}}})
    lab.cloud.market.spot_share = bargain_in("us-east-1c")
    lab.wait_for("the ranking to follow", lambda: leading_16x32(lab) == ["lab-general-spot-16x32-us-east-1c"])
    lab.deploy(workload("api", "1900m", "2Gi", replicas=8, start_time="8s"))
    assert lab.launched_groups()[1:] == ["lab-general-spot-16x32-us-east-1c"]

    availability = Availability(lab.plane)
    lab.plane.patch(first_node, {"metadata": {"annotations": {KEEP: None}}})
    lab.scale("web", 2)
    lab.scale("api", 2)

    def settled():
        nodes = lab.group_nodes()
        sizes = [node["status"]["capacity"]["cpu"] for node in nodes]
        return sizes == ["8"] and not nodes[0]["metadata"].get("annotations", {}).keys() & {KEEP, "eks-spot/marks"}

    lab.wait_for("one small node", settled, seconds=420)
    lab.scale("web", 2)
    lab.scale("api", 2)
    fewest_ready, evictions = availability.finish()
    assert fewest_ready == {"web": 1, "api": 1}
    assert evictions >= 4
    assert not lab.group_nodes()[0]["spec"].get("taints")
    terminated = lab.cloud.auto_scaling.terminations
    assert len(set(terminated)) == len(terminated) == len(lab.launched_groups()) - 1

    hooks = lab.cloud.auto_scaling
    lab.wait_for("the hooks to be completed", lambda: sorted(hooks.hooks_completed) == sorted(terminated), seconds=30)
    assert lab.probe_scalers() == [200, 200]

    look = first_look(lab)
    assert (look.findings, look.plan["notes"], look.status["scaler"]["state"]) == (set(), [], "alive")
    assert look.plan["cost"] == pytest.approx(look.status["total"]["cost"])

    live_ranking = lab.priorities()
    lab.stack.pulumi("refresh", "--yes", "--skip-preview")
    assert "[advisory]" not in lab.stack.pulumi("preview", "--expect-no-changes", "--diff", *lab.stack.policy_pack())
    assert lab.priorities() == live_ranking

    assert lab.complaints() == []
    # R35: the last node is protected, and its hook holds it, whether or not the scaler is still there.
    lab.cloud.longest_hook_seconds = 2
    ours, neighbours = controllers(lab)
    leaked, neighbours_leaked, volume = ours.cni_interface(), neighbours.cni_interface(), ours.volume()
    ours.classic_balancer("a0123")
    stopped = lab.stack.pulumi("destroy", "--yes", "--skip-preview", succeeds=False)
    assert len(hooks.hooks_completed) + len(hooks.hooks_timed_out) == len(lab.launched_groups())

    # R34: it stops after the nodes and before the CNI, for the load balancer alone.
    standing = lab.cloud.leftovers()
    assert "addons vpc-cni" in standing and not [each for each in standing if each.startswith("Auto Scaling")]
    assert ours.interfaces() & {leaked, neighbours_leaked} == {neighbours_leaked}
    remedies = commands_in(stopped.rpartition("keep its VPC from being deleted")[2].partition("\n\n")[0])
    assert "delete-load-balancer --load-balancer-name a0123" in remedies[0]
    for line in remedies:
        ours.run(line)
    finished = lab.stack.pulumi("destroy", "--yes", "--skip-preview")
    assert f"aws --region us-east-1 ec2 delete-volume --volume-id {volume}" in finished
    assert volume in ours.volumes() and neighbours_leaked in ours.interfaces()
    assert lab.cloud.leftovers() == []
    lab.wait_for("the nodes to go", lambda: not lab.plane.items("/api/v1/nodes"))
    assert not lab.left_in_kubernetes("cluster-autoscaler", "eks-spot", "gp3")
