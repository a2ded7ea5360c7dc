"""What an instance was launched from, and what its group would launch from now."""

from types import SimpleNamespace

import boto3
import pytest
from botocore.exceptions import StubResponseError
from botocore.stub import Stubber

from eks_spot.aws.group_descriptions import read_groups
from eks_spot.aws.launch_versions import LaunchVersions


def template(version, name="lt-1"):
    return {"LaunchTemplateId": name, "LaunchTemplateName": "nodes", "Version": version}


def mixed(usual, *own):
    overrides = [
        {"InstanceType": "m5.large", **({"LaunchTemplateSpecification": each} if each else {})} for each in own
    ]
    return {"MixedInstancesPolicy": {"LaunchTemplate": {"LaunchTemplateSpecification": usual, "Overrides": overrides}}}


def read(launches, *instances, name="g"):
    group = {"AutoScalingGroupName": name, "MinSize": 0, "MaxSize": 9, "DesiredCapacity": 1, "AvailabilityZones": ["z"]}
    listed = [{"InstanceId": f"i-{number}", **each} for number, each in enumerate(instances)]
    return read_groups({"AutoScalingGroups": [{**group, **launches, "Instances": listed}]})[0]


def at(version):
    return {"LaunchTemplate": template(version)}


def behind(group):
    return [group.has_outgrown(each) for each in group.instances]


@pytest.mark.parametrize(
    ("launches", "instance", "expected"),
    [
        (at("2"), at("2"), False),
        (at("2"), at("1"), True),
        (at("2"), at("3"), True),
        (at("2"), {"LaunchTemplate": template("2", "lt-0")}, True),
        (mixed(template("2"), None), at("1"), True),
        (mixed(template("2"), None, template("1", "lt-arm")), at("1"), False),
        (mixed(template("2"), template("1")), at("1"), False),
        (at("$Latest"), at("1"), False),
        (at("2"), at("$Latest"), False),
        (at("2"), {}, False),
        (at("2"), {"LaunchConfigurationName": "old"}, True),
        ({"LaunchConfigurationName": "new"}, {"LaunchConfigurationName": "old"}, True),
        ({"LaunchConfigurationName": "new"}, {"LaunchConfigurationName": "new"}, False),
    ],
)
def test_an_instance_is_only_behind_if_both_versions_are_known_and_differ(launches, instance, expected):
    assert behind(read(launches, instance)) == [expected]


@pytest.fixture
def aws(caplog):
    """Any call that a test has not announced fails it."""
    session = boto3.Session(aws_access_key_id="testing", aws_secret_access_key="testing", region_name="us-east-1")
    clients = {name: session.client(name) for name in ("ec2", "autoscaling")}
    with Stubber(clients["ec2"]) as ec2, Stubber(clients["autoscaling"]) as auto_scaling:
        aws = SimpleNamespace(ec2=ec2, auto_scaling=auto_scaling, now=0)
        aws.versions = LaunchVersions(SimpleNamespace(client=lambda name, config: clients[name]), lambda: aws.now)
        yield aws
        ec2.assert_no_pending_responses()
        auto_scaling.assert_no_pending_responses()
    # The code under test takes the stubber's complaint for one more failure of AWS, and only logs it.
    logged = (each for record in caplog.get_records("call") for each in record.args)
    assert not [each for each in logged if isinstance(getattr(each, "__cause__", None), StubResponseError)]


def has_versions(aws, default, latest):
    found = {"LaunchTemplateId": "lt-1", "DefaultVersionNumber": default, "LatestVersionNumber": latest}
    aws.ec2.add_response("describe_launch_templates", {"LaunchTemplates": [found]}, {"LaunchTemplateIds": ["lt-1"]})


def has_refresh(aws, status, name="g"):
    reply, asked = {"InstanceRefreshes": [{"Status": status}]}, {"AutoScalingGroupName": name, "MaxRecords": 10}
    aws.auto_scaling.add_response("describe_instance_refreshes", reply, asked)


def image(name, **more):
    return {"ImageId": f"ami-{name}", "UserData": "am9pbg==", **more}


def has_contents(aws, contents, name="lt-1"):
    """By version. One whose content is None is left out of the reply."""
    found = [{"VersionNumber": number, "LaunchTemplateData": data} for number, data in contents.items() if data]
    asked = {"LaunchTemplateId": name, "Versions": list(map(str, contents))}
    aws.ec2.add_response("describe_launch_template_versions", {"LaunchTemplateVersions": found}, asked)


def fails_to_describe(aws, code, *numbers):
    asked = {"LaunchTemplateId": "lt-1", "Versions": list(map(str, numbers))}
    aws.ec2.add_client_error("describe_launch_template_versions", code, expected_params=asked)


def seen(aws, now, *groups):
    aws.now = now
    return aws.versions.applied_to(groups)


def test_numbered_versions_that_are_up_to_date_cost_no_call(aws):
    group = read(at("2"), at("2"))
    assert seen(aws, 0, group) == [group]


def test_latest_and_default_are_looked_up_together_every_five_minutes(aws):
    groups = [read(at("$Latest")), read(at("$Default")), read({"LaunchTemplate": {"LaunchTemplateId": "lt-1"}})]
    has_versions(aws, default=2, latest=5)
    for now in (0, 299):
        assert [each.launches_from[-1] for each in seen(aws, now, *groups)] == ["5", "2", "2"]
    has_versions(aws, default=2, latest=6)
    assert seen(aws, 300, *groups)[0].launches_from == "lt-1 version 6"


def test_an_instance_that_is_newer_than_the_last_look_is_not_taken_for_outdated(aws):
    has_versions(aws, default=1, latest=1)
    seen(aws, 0, read(at("$Latest"), at("1")))
    grown = read(at("$Latest"), at("1"), at("2"))
    assert behind(*seen(aws, 30, grown)) == [False, False]
    has_versions(aws, default=1, latest=2)
    has_contents(aws, {1: image("old"), 2: image("new")})
    has_refresh(aws, "Successful")
    assert behind(*seen(aws, 60, grown)) == [True, False]


def test_a_refused_look_up_leaves_the_version_unknown_and_is_not_repeated_soon(aws, caplog):
    aws.ec2.add_client_error("describe_launch_templates", "UnauthorizedOperation")
    for now in (0, 200):
        assert behind(*seen(aws, now, read(at("$Latest"), at("1")))) == [False]
    assert "UnauthorizedOperation" in caplog.text


def test_one_deleted_template_hides_no_others_latest_version(aws, caplog):
    groups = [read({"LaunchTemplate": template("$Latest", name)}) for name in ("lt-0", "lt-1")]
    for ids in (["lt-0", "lt-1"], ["lt-0"]):
        asked = {"LaunchTemplateIds": ids}
        aws.ec2.add_client_error("describe_launch_templates", "InvalidLaunchTemplateId.NotFound", expected_params=asked)
    has_versions(aws, default=1, latest=2)
    assert [each.launches_from for each in seen(aws, 0, *groups)] == ["", "lt-1 version 2"]
    assert "NotFound" in caplog.text


def test_groups_that_are_behind_are_asked_about_a_refresh_at_once_and_then_one_a_minute(aws):
    groups = [read(at("2"), at("1"), name=name) for name in "gh"]
    has_contents(aws, {1: image("old"), 2: image("new")})
    has_refresh(aws, "InProgress", "g")
    has_refresh(aws, "Cancelled", "h")
    for now in (0, 59):
        assert [each.rolled_by_aws for each in seen(aws, now, *groups)] == [True, False]
    has_refresh(aws, "Failed", "g")
    assert [each.rolled_by_aws for each in seen(aws, 60, *groups)] == [False, False]
    has_refresh(aws, "Pending", "h")
    assert [each.rolled_by_aws for each in seen(aws, 120, *groups)] == [False, True]


def test_without_the_right_to_ask_about_refreshes_the_roll_goes_on(aws, caplog):
    aws.auto_scaling.add_client_error("describe_instance_refreshes", "AccessDenied")
    has_contents(aws, {1: image("old"), 2: image("new")})
    group = read(at("2"), at("1"))
    assert seen(aws, 0, group) == seen(aws, 200, group) == [group]
    assert "AccessDenied" in caplog.text


TAGS = {"TagSpecifications": [{"ResourceType": "instance", "Tags": [{"Key": "team", "Value": "blue"}]}]}


@pytest.mark.parametrize(
    ("first", "third", "expected"),
    [
        (image("a"), image("a"), False),
        (image("a"), image("a", **TAGS), False),
        (image("a", **TAGS), image("a"), False),
        (image("a", **TAGS), image("b", **TAGS), True),
        (image("a"), image("a", UserData="bGVhdmU="), True),
        (image("a"), image("a", MetadataOptions={"HttpTokens": "required"}), True),
        ({"ImageId": "resolve:ssm:/images/nodes"}, {"ImageId": "resolve:ssm:/images/nodes"}, True),
        (None, image("a"), True),
    ],
)
def test_a_version_with_the_same_content_but_for_its_tags_outdates_nothing(aws, first, third, expected):
    has_contents(aws, {1: first, 3: third})
    if expected:
        has_refresh(aws, "Successful")
    assert behind(*seen(aws, 0, read(at("3"), at("1")))) == [expected]


def test_after_a_revert_only_the_bad_versions_instances_are_behind(aws):
    has_contents(aws, {1: image("good"), 2: image("bad"), 3: image("good")})
    has_refresh(aws, "Successful")
    assert behind(*seen(aws, 0, read(at("3"), at("1"), at("2"), at("3")))) == [False, True, False]


def test_each_version_is_asked_about_once_and_another_template_may_be_alike(aws):
    instances = at("1"), {"LaunchTemplate": template("7", "lt-0")}
    has_contents(aws, {7: image("a")}, "lt-0")
    has_contents(aws, {1: image("a"), 2: image("a", **TAGS)})
    for now in (0, 1, 100_000):
        assert behind(*seen(aws, now, read(at("2"), *instances))) == [False, False]
    has_contents(aws, {3: image("a")})
    assert behind(*seen(aws, 100_001, read(at("3"), *instances))) == [False, False]


def test_a_deleted_version_stays_behind_and_hides_no_other(aws):
    group, deleted = read(at("3"), at("1"), at("2")), "InvalidLaunchTemplateId.VersionNotFound"
    fails_to_describe(aws, deleted, 1, 2, 3)
    fails_to_describe(aws, deleted, 1)
    has_contents(aws, {2: image("a")})
    has_contents(aws, {3: image("a")})
    for now in (0, 100_000):
        has_refresh(aws, "Successful")
        assert behind(*seen(aws, now, group)) == [True, False]


def test_a_version_that_is_too_new_for_ec2_to_show_is_asked_about_again(aws):
    group = read(at("2"), at("1"))
    has_contents(aws, {1: image("a"), 2: None})
    has_refresh(aws, "Successful")
    assert seen(aws, 0, group) == seen(aws, 59, group) == [group]
    has_contents(aws, {2: image("a")})
    assert behind(*seen(aws, 60, group)) == [False]


@pytest.mark.parametrize(("code", "seconds"), [("UnauthorizedOperation", 300), ("RequestLimitExceeded", 60)])
def test_versions_that_cannot_be_read_are_compared_by_number_until_they_can(aws, caplog, code, seconds):
    group = read(at("2"), at("1"))
    fails_to_describe(aws, code, 1, 2)
    aws.auto_scaling.add_client_error("describe_instance_refreshes", "AccessDenied")
    assert seen(aws, 0, group) == seen(aws, seconds - 1, group) == [group]
    assert code in caplog.text
    has_contents(aws, {1: image("a"), 2: image("a")})
    assert behind(*seen(aws, seconds, group)) == [False]


def test_launch_configurations_have_no_versions_to_ask_about(aws):
    has_refresh(aws, "Successful")
    group = read({"LaunchConfigurationName": "new version 2"}, {"LaunchConfigurationName": "old version x"})
    assert behind(*seen(aws, 0, group)) == [True]
