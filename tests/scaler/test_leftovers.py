"""What a destroy finds, on moto."""

import shlex
from dataclasses import replace
from functools import cache

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from botocore.loaders import create_loader

from eks_spot.aws.leftovers import ClusterSite
from eks_spot.aws.leftovers_report import clear_up
from tests.left_behind import Controllers, commands_in

cached_loader = cache(create_loader)


@pytest.fixture(scope="module")
def endpoint():
    from tests.lab.cloud.server import Cloud

    cloud = Cloud()
    yield cloud.url
    cloud.stop()


class Scene:
    """Two clusters in a VPC of their own."""

    def __init__(self, endpoint):
        ec2 = boto3.client("ec2", endpoint_url=endpoint)
        vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/20")["Subnet"]["SubnetId"]
        name = f"prod-{vpc}"
        ours, theirs = (
            ec2.create_security_group(GroupName=f"eks-cluster-sg-{each}", Description="-", VpcId=vpc)["GroupId"]
            for each in (name, f"{name}-2")
        )
        ec2.create_tags(Resources=[ours], Tags=[{"Key": f"kubernetes.io/cluster/{name}", "Value": "owned"}])
        arn = f"arn:aws:eks:us-east-1:123456789012:cluster/{name}"
        self.site = ClusterSite(
            name=name, arn=arn, vpc_id=vpc, security_group_id=ours, owns_vpc=True, system_nodes="prod-system"
        )
        self.shared_site = replace(self.site, owns_vpc=False)
        self.ours = Controllers(endpoint, name, self.subnet, ours)
        self.theirs = Controllers(endpoint, f"{name}-2", self.subnet, theirs)
        self.theirs_in_our_group = Controllers(endpoint, f"{name}-2", self.subnet, ours)
        self.unique = vpc[-8:]


@pytest.fixture
def scene(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    # Each session would load the services' models anew.
    monkeypatch.setattr("botocore.session.create_loader", cached_loader)
    return Scene(endpoint)


@pytest.fixture
def intercept(monkeypatch):
    """Takes a function of an operation and its parameters, which may return an error's code or a whole reply."""
    real = BaseClient._make_api_call

    def install(decide):
        def call(client, operation, parameters):
            if isinstance(answer := decide(operation, parameters), str):
                raise ClientError({"Error": {"Code": answer, "Message": "refused"}}, operation)
            return answer or real(client, operation, parameters)

        monkeypatch.setattr(BaseClient, "_make_api_call", call)

    return install


def operations(text):
    return [shlex.split(line)[4] for line in commands_in(text)]


def test_a_cluster_that_left_nothing_goes_without_a_word(scene):
    assert clear_up(scene.site) == ("", "")


def test_r34_this_clusters_detached_interfaces_are_removed_and_no_other(scene):
    ours = {scene.ours.cni_interface(), scene.ours.cni_interface()}
    theirs = {scene.theirs.cni_interface(), scene.theirs.cni_interface(named=False)}
    in_our_group = {scene.theirs_in_our_group.cni_interface(), scene.ours.interface("a user's", {})}
    report = clear_up(scene.shared_site)
    assert scene.ours.interfaces() & (ours | theirs | in_our_group) == theirs | in_our_group
    assert {each for each in ours | theirs | in_our_group if each in report.notes} == ours | in_our_group
    assert report.obstacles == ""


def test_an_interface_in_our_group_that_names_no_cluster_may_be_anothers_and_is_only_named(scene):
    interface = scene.theirs_in_our_group.cni_interface(named=False)
    assert interface in clear_up(scene.shared_site).obstacles
    assert interface in scene.ours.interfaces()


def test_what_is_not_the_controllers_never_stops_a_destroy_that_may_be_about_to_delete_it(scene):
    stranger = scene.theirs.cni_interface()
    scene.theirs.classic_balancer(f"theirs-{scene.unique}")
    scene.theirs.ingress_balancer(f"theirs-{scene.unique}")
    scene.theirs.volume()
    scene.ours.balancer(f"declared-{scene.unique}", {f"kubernetes.io/cluster/{scene.site.name}": "owned"})
    scene.ours.balancer(f"shared-{scene.unique}", {"elbv2.k8s.aws/cluster": scene.site.name})
    scene.ours.security_group("k8s-db-1a2b3c4", {f"kubernetes.io/cluster/{scene.site.name}": "owned"})
    report = clear_up(scene.site)
    assert report.obstacles == ""
    assert f"{stranger}, not this cluster's" in report.notes
    assert operations(report.notes) == ["describe-network-interfaces"]


def test_the_interface_of_a_node_that_still_runs_is_named_and_kept(scene):
    ec2, interface = scene.ours.ec2, scene.ours.cni_interface()
    (node,) = ec2.run_instances(ImageId="ami-12c6146b", MinCount=1, MaxCount=1, SubnetId=scene.subnet)["Instances"]
    ec2.attach_network_interface(NetworkInterfaceId=interface, InstanceId=node["InstanceId"], DeviceIndex=1)
    report = clear_up(scene.site)
    assert commands_in(report.notes) == [
        f"aws --region us-east-1 ec2 terminate-instances --instance-ids {node['InstanceId']}"
    ]
    assert interface in scene.ours.interfaces() and not report.obstacles


def test_an_interface_that_only_its_own_service_can_delete_is_not_named(scene, intercept):
    lambdas = {"NetworkInterfaceId": "eni-1", "Status": "available", "RequesterManaged": True}
    intercept(
        lambda operation, _: {"NetworkInterfaces": [lambdas]} if operation == "DescribeNetworkInterfaces" else None
    )
    assert clear_up(scene.site) == ("", "")


def test_volumes_and_logs_are_named_and_kept(scene):
    volume, logs = scene.ours.volume(), scene.ours.client("logs")
    for name in ("cluster", "cluster-copy"):
        logs.create_log_group(logGroupName=f"/aws/eks/{scene.site.name}/{name}")
    report = clear_up(scene.site)
    assert f"Volume {volume} (8 GiB), of the claim shop/data" in report.notes
    assert operations(report.notes) == ["delete-volume", "delete-log-group"]
    assert volume in scene.ours.volumes() and not report.obstacles
    for line in commands_in(report.notes):
        scene.ours.run(line)
    assert clear_up(scene.site) == ("", "")


def test_what_blocks_the_vpc_stops_the_destroy_until_the_commands_have_been_run_in_their_order(scene):
    scene.ours.classic_balancer(f"classic-{scene.unique}")
    scene.ours.service_balancer(f"service-{scene.unique}")
    scene.ours.ingress_balancer(f"ingress-{scene.unique}")
    scene.ours.branch_interface()
    report = clear_up(scene.site)
    assert operations(report.obstacles) == [
        *["delete-load-balancer"] * 3,
        *["delete-target-group"] * 2,
        "delete-network-interface",
        *["revoke-security-group-ingress"] * 2,
        *["delete-security-group"] * 2,
    ]
    assert "of the Service shop/web" in report.obstacles and "of the Ingress shop/site" in report.obstacles
    assert clear_up(scene.site) == report
    for line in commands_in(report.obstacles):
        scene.ours.run(line)
    assert clear_up(scene.site) == ("", "")


def test_in_a_vpc_that_stays_only_what_holds_the_clusters_security_group_stops_it(scene):
    scene.ours.classic_balancer(f"classic-{scene.unique}")
    report = clear_up(scene.shared_site)
    assert operations(report.notes) == [
        "delete-load-balancer",
        "revoke-security-group-ingress",
        "delete-security-group",
    ]
    assert report.obstacles == ""
    scene.ours.service_balancer(f"service-{scene.unique}", SecurityGroups=[scene.site.security_group_id])
    assert operations(clear_up(scene.shared_site).obstacles) == ["delete-load-balancer", "delete-target-group"]


def test_a_target_group_alone_stops_nothing(scene):
    arn = scene.ours.service_balancer(f"service-{scene.unique}")
    scene.ours.client("elbv2").delete_load_balancer(LoadBalancerArn=arn)
    report = clear_up(scene.site)
    assert (operations(report.notes), report.obstacles) == (["delete-target-group"], "")


@pytest.mark.parametrize(
    ("code", "stops"), [("UnauthorizedOperation", True), ("InvalidNetworkInterfaceID.NotFound", False)]
)
def test_an_interface_that_cannot_be_deleted_stops_it_unless_it_has_gone(scene, intercept, code, stops):
    interface = scene.ours.cni_interface()
    intercept(lambda operation, _: code if operation == "DeleteNetworkInterface" else None)
    command = f"aws --region us-east-1 ec2 delete-network-interface --network-interface-id {interface}"
    assert commands_in(clear_up(scene.site).obstacles) == [command] * stops


def test_every_page_is_read_twenty_tags_at_a_time_though_one_balancer_goes_meanwhile(scene, intercept):
    names = [f"lb-{number}" for number in range(45)]
    tags = [{"Key": f"kubernetes.io/{key}", "Value": "owned"} for key in (f"cluster/{scene.site.name}", "service-name")]

    def classic(operation, asked):
        if operation == "DescribeLoadBalancers":
            page, more = (names[30:], {}) if "Marker" in asked else (names[:30], {"NextMarker": "next"})
            listed = [{"LoadBalancerName": name, "VPCId": scene.site.vpc_id} for name in page]
            return {"LoadBalancerDescriptions": listed, **more}
        if operation == "DescribeTags":
            batch = asked["LoadBalancerNames"]
            assert 0 < len(batch) <= 20
            described = [{"LoadBalancerName": name, "Tags": tags} for name in batch]
            return "LoadBalancerNotFound" if "lb-7" in batch else {"TagDescriptions": described}
        return None

    intercept(classic)
    named = [line.split()[-1] for line in commands_in(clear_up(scene.site).obstacles)]
    assert named == [name for name in names if name != "lb-7"]


def test_a_missing_right_is_said_and_the_rest_is_still_looked_at(scene, intercept):
    scene.ours.classic_balancer(f"classic-{scene.unique}")
    interface = scene.ours.cni_interface()
    refused = ("DescribeLoadBalancers", "DescribeSecurityGroups")
    intercept(lambda operation, _: "AccessDenied" if operation in refused else None)
    report = clear_up(scene.site)
    assert "Could not look for the classic load balancers" in report.notes and "AccessDenied" in report.notes
    assert operations(report.notes) == [*["describe-load-balancers"] * 2, "describe-security-groups"]
    assert interface not in scene.ours.interfaces() and not report.obstacles


@pytest.mark.parametrize(
    ("change", "unset", "why"),
    [
        ({}, ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "Unable to locate credentials"),
        ({"profile": "a colleague's"}, [], "could not be found"),
        ({"arn": "arn:aws:eks:us-east-1:999999999999:cluster/prod"}, [], "are for the account 123456789012"),
    ],
)
def test_without_the_accounts_credentials_it_touches_nothing_and_says_how_to_look(
    scene, monkeypatch, change, unset, why
):
    interface = scene.ours.cni_interface()
    for name in unset:
        monkeypatch.delenv(name)
    report = clear_up(replace(scene.site, **change))
    assert why in report.notes and len(commands_in(report.notes)) == 7
    assert interface in scene.ours.interfaces() and not report.obstacles


def test_the_role_is_assumed_from_the_profile_and_the_commands_are_safe_to_paste(scene, monkeypatch, tmp_path):
    (tmp_path / "keys").write_text("[my team; $x]\naws_access_key_id=test\naws_secret_access_key=test\n")
    volume = scene.ours.volume(claim="a\nb")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    _, *entries = clear_up(replace(scene.site, profile="my team; $x")).notes.splitlines()
    assert shlex.split("\n".join(entries), comments=True) == [
        *["aws", "--region", "us-east-1", "--profile", "my team; $x"],
        *["ec2", "delete-volume", "--volume-id", volume],
    ]
    # moto's role takes one into the account that its ARN names, which has no volume.
    elsewhere = {
        "arn": "arn:aws:eks:us-east-1:999999999999:cluster/prod",
        "role_arn": "arn:aws:iam::999999999999:role/x",
    }
    assert clear_up(replace(scene.site, profile="my team; $x", **elsewhere)) == ("", "")


@pytest.mark.parametrize(("node_group", "is_live"), [("prod-system-1a2b3c4", True), ("the-users-own", False)])
def test_dropping_the_check_from_a_live_cluster_touches_nothing(scene, node_group, is_live):
    interface = scene.ours.cni_interface()
    scene.ours.classic_balancer(f"classic-{scene.unique}")
    template = scene.ours.ec2.create_launch_template(
        LaunchTemplateName=scene.site.name, LaunchTemplateData={"ImageId": "ami-12c6146b", "InstanceType": "t3.medium"}
    )
    scene.ours.client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName=scene.site.name,
        MinSize=0,
        MaxSize=2,
        VPCZoneIdentifier=scene.subnet,
        LaunchTemplate={"LaunchTemplateId": template["LaunchTemplate"]["LaunchTemplateId"]},
        Tags=[
            {"Key": "eks:cluster-name", "Value": scene.site.name},
            {"Key": "eks:nodegroup-name", "Value": node_group},
        ],
    )
    report = clear_up(scene.site)
    signs = ("still has its system nodes" in report.notes, interface in scene.ours.interfaces(), not report.obstacles)
    assert signs == (is_live,) * 3
