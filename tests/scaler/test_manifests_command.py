"""`eks-spot manifests`. tests/components/test_exports.py holds it against the components."""

import json
import re
from pathlib import Path
from shlex import split

import pytest

from tests.command import eks_spot, eks_spot_json

BARE = "manifests --cluster prod"
WHOLE, ALONE = f"{BARE} --kubernetes-version 1.35 --image i:1", f"{BARE} --standalone --image i:1"
QUEUE = "--queue https://sqs.us-east-1.amazonaws.com/123456789012/notices"
ROLE = "--irsa-role-arn arn:aws:iam::123456789012:role/scaler"


def comments_of(line):
    return eks_spot(*split(line)).partition("\n---\n")[0].replace("\n# ", " ")


def test_the_comments_have_the_iam_policy_and_say_what_else_to_create():
    said = comments_of(f"{ALONE} --mode on {QUEUE}")
    policy, _ = json.JSONDecoder().raw_decode(said.partition("--only iam-policy ")[2])
    assert policy == eks_spot_json(*split(f"{ALONE} --mode on {QUEUE}"))["aws"]["iam_policy"]
    for needed in ("Pod Identity association of it with kube-system/eks-spot", "EventBridge rule", "eks-spot-drain"):
        assert needed in said
    said = comments_of(f"{WHOLE} {ROLE}")
    assert "interruptions come unannounced" in said
    assert not [word for word in ("Pod Identity", "trust-policy", "hook") if word in said]


def test_rights_are_narrowed_before_they_are_given_and_the_pods_come_after_all_that_they_need():
    for line in (WHOLE, ALONE):
        items = eks_spot_json(*split(f"{line} --mode on"))["items"]
        kinds = [each["kind"] for each in items]
        patching = next(place for place, each in enumerate(items) if "'pods'], 'verbs': ['patch']" in str(each))
        assert not [kind for kind in kinds[patching:] if kind.startswith("Validating")]
        assert {*kinds[kinds.index("Deployment") :]} <= {"Deployment", "PodDisruptionBudget"}


def test_a_queues_arn_is_in_its_regions_partition():
    line = f"{BARE} --region cn-north-1 --queue https://sqs.cn-north-1.amazonaws.com.cn/123456789012/q"
    sending, _ = eks_spot_json(*split(f"{line} --only queue-policy"))["Statement"]
    assert sending["Resource"] == "arn:aws-cn:sqs:cn-north-1:123456789012:q"
    assert sending["Condition"]["ArnEquals"]["aws:SourceArn"] == "arn:aws-cn:events:cn-north-1:123456789012:rule/q"


@pytest.mark.parametrize("version", ["v1.35", "1.35.2", "v1.35.1-eks-113cf36"])
def test_a_version_may_be_written_as_kubectl_prints_it(version):
    assert eks_spot(*split(f"{WHOLE} --kubernetes-version {version}")) == eks_spot(*split(WHOLE))


def test_the_build_context_needs_no_other_option():
    assert Path(eks_spot(*split("manifests --build-context")).strip(), "Dockerfile").is_file()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{BARE} --standalone", "needs --image; build one with `docker build"),
        (f"{BARE} --image i:1", "needs --kubernetes-version"),
        (f"{WHOLE} --kubernetes-version 1.99", r"with a v1\.99 tag"),
        (f"{WHOLE} --kubernetes-version latest", "such as 1.35"),
        (f"{WHOLE} --image ''", "--image is ''"),
        (f"{WHOLE} --region virginia", "the region is 'virginia'"),
        (f"{WHOLE} --cluster enabled", "every cluster's groups have"),
        (f"{WHOLE} --cluster 'a*'", r"--cluster is 'a\*'"),
        (f"{WHOLE} --set max-move-per-hour=4", "no such setting"),
        (f"{WHOLE} --flags expander=price", "sets itself"),
        (f"{WHOLE} --priorities high=spot", "has the key 'high'"),
        (f"{WHOLE} --priorities '1=(?!a)'", "RE2 cannot compile"),
        (f"{WHOLE} --capacity-quotas yes", "use install, present or off"),
        (f"{WHOLE} --queue arn:aws:sqs:us-east-1:123456789012:q", "a standard queue's URL"),
        (f"{WHOLE} {QUEUE}.fifo", "a standard queue's URL"),
        (f"{WHOLE} {QUEUE} --region eu-west-1", "--queue is in us-east-1 and the cluster in eu-west-1"),
        (f"{WHOLE} --irsa-role-arn scaler", "--irsa-role-arn is 'scaler'"),
        (f"{WHOLE} --oidc-provider-arn arn:aws:iam::123456789012:oidc-provider/x", "add --irsa-role-arn"),
        (f"{WHOLE} --autoscaler-namespace ops", "add --standalone"),
        (f"{WHOLE} --mode off", "--image is given, but --mode off deploys no scaler"),
        (f"{ALONE} --mode off", "nothing to deploy"),
        (f"{ALONE} --flags v=4", "--flags is given, but --standalone deploys no autoscaler"),
        (f"{ALONE} --autoscaler-namespace A_B", "give a namespace's name"),
        (f"{BARE} --only event-pattern", "add --queue"),
        (f"{BARE} --only trust-policy {ROLE}", "add --oidc-provider-arn"),
    ],
)
def test_a_mistake_is_named(line, message):
    assert re.search(message, eks_spot(*split(line), status=2))
