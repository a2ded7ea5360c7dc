"""The lab's IAM, against the rules that AWS documents: a stand-in that is wrong would pass a policy that is."""

import json
from types import SimpleNamespace

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from tests.lab.cloud import backends
from tests.lab.cloud.server import Cloud
from tests.lab.iam import gate, roles
from tests.lab.iam.policies import Attempt, Decision, decide

GROUP = "arn:aws:autoscaling:us-east-1:123456789012:autoScalingGroup:id:autoScalingGroupName/prod-a"
RESIZING = Attempt(("AWS", "me"), "autoscaling:SetDesiredCapacity", GROUP, {"aws:ResourceTag/": {"Team": "blue"}})
ANYTHING = {"Effect": "Allow", "Action": "*", "Resource": "*"}
ACCOUNT = {"namespace": "kube-system", "name": "app"}
SUBJECT = "system:serviceaccount:kube-system:app"


def policy(*statements):
    return {"Version": "2012-10-17", "Statement": list(statements)}


def tag_is(operator, key, value):
    return {"Condition": {operator: {f"aws:ResourceTag/{key}": value}}}


@pytest.mark.parametrize(
    ("narrowing", "allowed"),
    [
        ({"Action": "AutoScaling:set*"}, True),
        ({"Action": ["ec2:*", "autoscaling:SetDesiredCapacit?"]}, True),
        ({"Action": "autoscaling:SetDesired"}, False),
        ({"Resource": "arn:aws:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/prod-*"}, True),
        ({"Resource": "arn:aws:autoscaling:*"}, True),
        ({"Resource": GROUP.replace("prod", "Prod")}, False),
        ({"Resource": GROUP.replace("arn:aws:", "arn:aws-cn:")}, False),
        ({"Principal": {"AWS": ["you", "me"]}}, True),
        ({"Principal": {"Service": "me"}}, False),
        (tag_is("StringEquals", "team", ["red", "blue"]), True),
        (tag_is("StringEquals", "Team", "Blue"), False),
        (tag_is("StringEquals", "Team", "*"), False),
        (tag_is("StringLike", "Team", "*"), True),
        (tag_is("StringLike", "Tea", "*"), False),
        (tag_is("StringNotEquals", "Team", ["red", "blue"]), False),
        (tag_is("StringNotEquals", "Other", "blue"), True),
        (tag_is("StringEqualsIfExists", "Other", "red"), True),
        (tag_is("StringEqualsIfExists", "Team", "red"), False),
        (tag_is("Null", "Team", "false"), True),
        (tag_is("Null", "Other", False), False),
        ({"Condition": {"StringLike": {"aws:ResourceTag/Team": "*", "aws:ResourceTag/Other": "*"}}}, False),
    ],
)
def test_a_statement_applies_only_if_every_element_matches(narrowing, allowed):
    assert (decide([policy(ANYTHING | narrowing)], RESIZING) is Decision.ALLOWED) == allowed


def test_nothing_is_allowed_by_default_and_a_denial_in_any_policy_wins():
    denial = {"Effect": "Deny", "NotAction": "ec2:*", "NotResource": "arn:aws:sqs:*"}
    assert decide([], RESIZING) is Decision.NOT_ALLOWED
    assert decide([policy(ANYTHING), policy(denial)], RESIZING) is Decision.DENIED
    assert decide([policy(ANYTHING), policy(denial)], RESIZING._replace(action="ec2:CreateTags")) is Decision.ALLOWED


@pytest.mark.parametrize(
    "unknown",
    [
        {"NotPrincipal": "*"},
        {"Resource": "${aws:username}"},
        tag_is("ForAnyValue:StringLike", "Team", "*"),
        {"Condition": {"StringEquals": {"aws:SourceVpc": "vpc-1"}}},
    ],
)
def test_what_is_not_implemented_is_not_guessed(unknown):
    with pytest.raises(NotImplementedError):
        decide([policy(ANYTHING | unknown)], RESIZING)


@pytest.fixture(scope="module")
def running_cloud():
    cloud = Cloud()
    cloud.session = boto3.Session()
    yield cloud
    cloud.stop()


@pytest.fixture
def cloud(running_cloud):
    running_cloud.gate.problems.clear()
    return running_cloud


def caller(cloud, service, documents):
    cloud.gate.admit("pod", "arn:aws:iam::123456789012:role/app", lambda: list(documents))
    keys = {"aws_access_key_id": "pod", "aws_secret_access_key": "test"}
    return cloud.session.client(service, endpoint_url=cloud.url, config=Config(retries={"max_attempts": 0}), **keys)


@pytest.mark.parametrize(
    ("service", "operation", "fields", "status", "code"),
    [
        ("autoscaling", "describe_auto_scaling_groups", {}, 403, "AccessDenied"),
        ("ec2", "describe_spot_price_history", {}, 403, "UnauthorizedOperation"),
        ("sqs", "receive_message", {"QueueUrl": "https://sqs.example/1/events"}, 403, "AccessDenied"),
        ("pricing", "get_products", {"ServiceCode": "AmazonEC2"}, 400, "AccessDeniedException"),
        ("eks", "describe_nodegroup", {"clusterName": "c", "nodegroupName": "n"}, 403, "AccessDeniedException"),
    ],
)
def test_each_service_refuses_in_its_own_way_and_the_lab_takes_note(cloud, service, operation, fields, status, code):
    with pytest.raises(ClientError, match=f"assumed-role/app/pod is not authorized to perform: {service}:") as refused:
        getattr(caller(cloud, service, []), operation)(**fields)
    reply = refused.value.response
    assert (reply["ResponseMetadata"]["HTTPStatusCode"], reply["Error"]["Code"]) == (status, code)
    (problem,) = cloud.gate.problems
    assert reply["Error"]["Message"].endswith(problem)


def test_a_withdrawn_right_is_refused_at_once_but_is_a_problem_only_if_its_user_stays(cloud, monkeypatch):
    documents = [policy(ANYTHING)]
    client = caller(cloud, "autoscaling", documents)
    client.describe_auto_scaling_groups()
    documents.clear()
    for rollout_seconds, problems in ((180, 0), (0, 1)):
        monkeypatch.setattr(gate, "_ROLLOUT_SECONDS", rollout_seconds)
        with pytest.raises(ClientError, match="AccessDenied"):
            client.describe_auto_scaling_groups()
        assert len(cloud.gate.problems) == problems


def test_a_call_that_the_lab_cannot_judge_is_a_problem(cloud):
    with pytest.raises(ClientError, match="501"):
        caller(cloud, "sqs", [policy(ANYTHING)]).list_queues()
    assert cloud.gate.problems == ["The lab's IAM does not implement the resource of sqs:ListQueues"]


@pytest.fixture
def identity(cloud):
    """A cluster with all that both Pod Identity and IRSA need, but for the role."""
    iam, eks = backends.iam(), backends.eks()
    for store in (iam.roles, iam.open_id_providers, eks.clusters):
        store.clear()
    issuer = eks.create_cluster("c", "arn:aws:iam::123456789012:role/c", {}).identity["oidc"]["issuer"]
    cloud.eks.children["addons"]["eks-pod-identity-agent"] = {}

    def role_trusting(principal, actions, **condition):
        trust = policy({"Effect": "Allow", "Principal": principal, "Action": actions, "Condition": condition})
        client = cloud.session.client("iam", endpoint_url=cloud.url)
        return client.create_role(RoleName="app", Path="/", AssumeRolePolicyDocument=json.dumps(trust))["Role"]["Arn"]

    provider = iam.create_open_id_connect_provider(issuer, [], ["sts.amazonaws.com"], [])
    return SimpleNamespace(provider=provider, role_trusting=role_trusting)


def role_or_reason(cloud, pod):
    try:
        return roles.assumed_role(cloud.eks, pod)
    except roles.NoCredentials as reason:
        return str(reason)


@pytest.mark.parametrize(
    ("service", "actions", "agent", "outcome"),
    [
        ("pods.eks", ["sts:AssumeRole", "sts:TagSession"], True, ":role/app"),
        ("pods.eks", ["sts:AssumeRole", "sts:TagSession"], False, "agent is not installed"),
        ("pods.eks", "sts:AssumeRole", True, "with sts:TagSession"),
        ("eks", "sts:*", True, "does not trust pods.eks.amazonaws.com"),
    ],
)
def test_pod_identity_needs_the_agent_and_the_roles_trust(cloud, identity, service, actions, agent, outcome):
    role = identity.role_trusting({"Service": f"{service}.amazonaws.com"}, actions)
    association = {"clusterName": "c", "namespace": "kube-system", "serviceAccount": "app", "roleArn": role}
    if not agent:
        cloud.eks.children["addons"].clear()
    assert outcome in role_or_reason(cloud, roles.Injected(ACCOUNT, association | {"disableSessionTags": False}))


@pytest.mark.parametrize(
    ("flaw", "outcome"),
    [
        ({}, ":role/app"),
        ({"sub": f"{SUBJECT}2"}, "does not trust"),
        ({"aud": "other"}, "does not trust"),
        ({"principal": "arn:aws:iam::123456789012:oidc-provider/other"}, "does not trust"),
        ({"client_ids": ["other"]}, "lacks the client id"),
        ({"url": "other"}, "no OpenID Connect provider"),
        ({"role": "arn:aws:iam::123456789012:role/other"}, "there is no role"),
    ],
)
def test_irsa_needs_the_issuers_provider_and_the_roles_trust(cloud, identity, flaw, outcome):
    provider = identity.provider
    claims = {"sub": flaw.get("sub", SUBJECT), "aud": flaw.get("aud", "sts.amazonaws.com")}
    role = identity.role_trusting(
        {"Federated": flaw.get("principal", provider.arn)},
        "sts:AssumeRoleWithWebIdentity",
        StringEquals={f"{provider.url}:{claim}": value for claim, value in claims.items()},
    )
    provider.url = flaw.get("url", provider.url)
    provider.client_id_list = flaw.get("client_ids", provider.client_id_list)
    account = ACCOUNT | {"annotations": {roles.ROLE_ANNOTATION: flaw.get("role", role)}}
    assert outcome in role_or_reason(cloud, roles.injected(cloud.eks, account))


def test_a_pod_with_neither_gets_no_role(cloud):
    assert "no Pod Identity association" in role_or_reason(cloud, roles.injected(cloud.eks, ACCOUNT))
