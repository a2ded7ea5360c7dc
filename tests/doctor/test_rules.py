"""Each rule, on a healthy cluster that one change spoils or only seems to."""

from pathlib import Path

import pytest

from eks_spot.doctor import RULE_IDS
from eks_spot.doctor.checks import CHECKS
from eks_spot.doctor.rule_table import rule_table
from eks_spot.model import keys
from pulumi_eks_spot.offline import evaluate_ready_stack
from pulumi_eks_spot_policies import RULES
from tests.builders import TEMPLATE
from tests.doctor.world import ZONES, ago, item, runner, small_stack
from tests.doctor.world import built_by_us as ours
from tests.doctor.world import of_managed_groups as managed

HANDLER = "public.ecr.aws/aws-ec2/aws-node-termination-handler:v1.25.0"
KARPENTER = "public.ecr.aws/karpenter/controller:1.5.0@sha256:00"
AUTOSCALER = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.0"
USUAL = {keys.ENABLED_TAG: "true", keys.cluster_tag("prod"): "owned"}
M5 = ["m5.large", "m5a.large", "m6i.large"]
SIDECAR = 1


def add(*objects):
    return lambda world: world.objects.extend(objects)


def both(*changes):
    return lambda world: [change(world) for change in changes]


def set_(**fields):
    return lambda world: vars(world).update(fields)


def backoff(message):
    scale_up = {"status": "Backoff", "backoffInfo": {"errorCode": "x", "errorMessage": message}}
    return lambda world: world.set_status(groups=[{"name": "a", "scaleUp": scale_up}])


def self_managed(**more):
    return lambda world: world.add_group("own", M5, {**USUAL, **more.pop("tags", {})}, **{"zones": ZONES[:1], **more})


def renewed(seconds):
    return lambda world: world.find("Lease", "eks-spot")["spec"].update(renewTime=ago(seconds).isoformat())


def second(*flags):
    return add(runner("older", AUTOSCALER, "--cloud-provider=aws", *flags))


def retagged(name, value):
    return lambda world: world.tag(f"{TEMPLATE}/{name}", value)


def on_spot_node(**spec):
    return lambda world: world.find("Node", "spot-1")["spec"].update(spec)


def by_attributes(most):
    wanted = {"VCpuCount": {"Min": 2, "Max": most}, "MemoryMiB": {"Min": 8192, "Max": 8192}}
    overrides = [{"InstanceRequirements": wanted}]
    return lambda world: world.spot["MixedInstancesPolicy"]["LaunchTemplate"].update(Overrides=overrides)


def with_the_scalers_queue(image, variable):
    def change(world):
        (url,) = (each.partition("=")[2] for each in world.container(SIDECAR)["args"] if each.startswith("--queue"))
        world.objects.append(runner("other", image, env={variable: url if "URL" in variable else url.split("/")[-1]}))

    return change


def outdated(world):
    world.spot["MixedInstancesPolicy"]["LaunchTemplate"]["LaunchTemplateSpecification"]["Version"] = "2"


def exempt(rule, reason):
    return lambda world: world.tag(f"eks-spot/exempt.{rule}", reason)


def annotated(kind, rule):
    def change(world):
        last = [each for each in world.objects if each["kind"] == kind][-1]
        last["metadata"]["annotations"] = {f"eks-spot/exempt.{rule}": "agreed"}

    return change


IN_THE_LISTING = [
    (managed, lambda w: w.set_types("m5.large", "m5a.large", "c5.large"), "error unequal-shapes", "differ in memory"),
    (ours, by_attributes(8), "error unequal-shapes", "vcpuCount from 2 to 8"),
    (ours, lambda w: w.set_types(*M5, WeightedCapacity="2"), "error instance-weights", "weightedCapacity of 2"),
    (managed, lambda w: w.set_types("m5.large"), "warning too-few-types", "only m5.large"),
    (ours, lambda w: w.distribution.pop("SpotAllocationStrategy"), "warning fragile-allocation-strategy", "defaults"),
    (
        ours,
        lambda w: w.distribution.update(OnDemandPercentageAboveBaseCapacity=100),
        "error spot-group-buys-no-spot",
        "buys on-demand",
    ),
    (ours, lambda w: w.distribution.update(OnDemandBaseCapacity=1), "warning mixed-purchase-options", "base of 1"),
    (managed, self_managed(zones=ZONES), "warning zone-rebalancing", "2 zones"),
    (ours, lambda w: w.tag(keys.ENABLED_TAG, None), "warning missing-discovery-tags", f"lacks {keys.ENABLED_TAG};"),
    (managed, lambda w: w.group("general").update(MaxSize=2), "warning no-on-demand-fallback", "no on-demand group"),
    (managed, lambda w: w.spot.update(MaxSize=9000), "warning vcpu-ceiling", "reach 18012 vCPUs"),
    (ours, retagged("label/eks-spot/capacity-type", "x"), "error template-tags-wrong", "its nodes get 'spot'"),
    (ours, retagged("resources/memory", "32Gi"), "error template-tags-wrong", "tags memory as 32Gi"),
    (ours, retagged("resources/pods", "30"), "error template-tags-wrong", "offers 29"),
    (ours, retagged("resources/cpu", "2"), "warning template-tags-wrong", "resources/cpu to 1930m"),
    (ours, retagged("resources/cpu", "1"), "warning template-tags-wrong", "offers 1930m"),
    (ours, retagged("resources/nvidia.com/gpu", "1"), "error template-tags-wrong", "offers 0"),
    (ours, retagged("resources/memory", "7GB"), "error template-tags-wrong", "the autoscaler drops"),
    (ours, retagged("taint/db", "NoSchedule"), "error template-tags-wrong", "VALUE:EFFECT"),
    (managed, retagged("label/team", "ml"), "warning template-tags-incomplete", "does not set"),
    (
        ours,
        on_spot_node(taints=[{"key": "db", "effect": "NoSchedule"}]),
        "warning template-tags-incomplete",
        f"add {TEMPLATE}/taint/db=:NoSchedule",
    ),
    (managed, lambda w: w.set_priorities(None), "warning priorities-missing", "declare it in scaling"),
    (managed, lambda w: w.set_priorities("10: ['(?=x)']"), "error priorities-malformed", "RE2 cannot compile"),
    (managed, lambda w: w.set_priorities(""), "error priorities-malformed", "has no text"),
    (managed, lambda w: w.set_priorities("1: [.*]", "kube-system"), "error priorities-misplaced", "is scaling"),
    (managed, lambda w: w.set_flag("expander", None), "warning priorities-unused", "not read by"),
    (managed, lambda w: w.set_priorities('{"1": [".*"]}'), "warning priorities-quoted", "plain numbers"),
    (managed, lambda w: w.set_priorities("1: [spot]"), "warning unmatched-group", "group eks-general"),
    (managed, lambda w: w.set_priorities("1: [eks]\n2: [spot]"), "warning several-priorities", "priority 2, though"),
    (managed, lambda w: w.set_priorities("9: [.*]\n2: [spot]"), "warning several-priorities", "a pattern of 2"),
    (managed, lambda w: w.set_flag("expander", "priority,price"), "error price-expander", "--expander=price"),
    (managed, lambda w: w.container().update(image=AUTOSCALER[:-4] + "30.1"), "warning autoscaler-version", "v1.33"),
    (
        managed,
        lambda w: w.find("Pod", "autoscaler-1-0")["spec"].update(nodeName="spot-1"),
        "warning autoscaler-on-spot",
        "spot-1",
    ),
    (managed, lambda w: w.autoscaler["spec"].update(replicas=0), "error autoscaler-missing", "scaled to zero"),
    (managed, lambda w: w.set_flag("node-group-auto-discovery", None), "error autoscaler-missing", "given no groups"),
    (
        managed,
        lambda w: (w.remove("Deployment", "autoscaler"), w.remove("ConfigMap", "status")),
        "error autoscaler-missing",
        "runs no Cluster Autoscaler",
    ),
    (managed, lambda w: w.set_status(age=5430), "error autoscaler-stale", "1h30m ago"),
    (managed, lambda w: w.set_status(state="Initializing"), "error autoscaler-stale", "initializing"),
    (managed, lambda w: w.set_status(health="Unhealthy"), "error autoscaler-stale", "too many nodes are unready"),
    (managed, lambda w: w.remove("ConfigMap", "status"), "error autoscaler-stale", "no ConfigMap scaling/"),
    (
        managed,
        second(f"--node-group-auto-discovery=asg:tag={keys.ENABLED_TAG}=true", "--write-status-configmap=false"),
        "error second-autoscaler",
        "both resize eks-general",
    ),
    (managed, second("--nodes=0:1:x", "--namespace", "scaling"), "error second-autoscaler", "shares its Lease"),
    (managed, add(runner("karpenter", KARPENTER)), "warning second-autoscaler", "kube-system/karpenter runs beside"),
    (ours, renewed(630), "error scaler-dead", "10m ago"),
    (ours, lambda w: w.find("Lease", "eks-spot").pop("spec"), "error scaler-dead", "never held"),
    (ours, lambda w: w.set_flag("max-drain-parallelism", None), "warning scaler-conflict", "drains nodes"),
    (ours, lambda w: w.set_flag("autoscaler-namespace", "x", SIDECAR), "warning scaler-conflict", "=kube-system"),
    (ours, add(runner("two", "r/eks-spot:1", "run", "--cluster", "c")), "warning scaler-conflict", "both run a scaler"),
    (ours, add(runner("nth", HANDLER, kind="DaemonSet")), "warning second-termination-handler", "and the scaler of"),
    (
        managed,
        add(runner("a", HANDLER, kind="DaemonSet"), runner("b", HANDLER)),
        "warning second-termination-handler",
        "both drain",
    ),
    (managed, self_managed(spot=True), "warning no-termination-handler", "nothing drains"),
    (ours, with_the_scalers_queue(KARPENTER, "INTERRUPTION_QUEUE"), "error unread-queue", "shares its queue"),
    (managed, backoff("You have requested more vCPU capacity"), "warning launch-failing", "more vCPU capacity"),
    (managed, backoff("not authorized to perform: iam:PassRole"), "error missing-aws-rights", "iam:PassRole"),
    (managed, lambda w: w.add_instance(w.spot), "warning instance-not-joined", "may still be booting"),
    (managed, lambda w: w.add_budget("b", maxUnavailable=0), "error budget-blocks-eviction", "never allows"),
    (managed, lambda w: w.add_budget("b", desired=2), "warning budget-blocks-eviction", "has only 2"),
    (managed, lambda w: (w.add_budget("a"), w.add_budget("b")), "error budget-blocks-eviction", "two budgets"),
    (
        managed,
        lambda w: w.add_pods("x", "system-1", requests={"cpu": 1}),
        "warning no-requests",
        "shop/x requests no m",
    ),
    (managed, lambda w: w.add_pods("x", "spot-1"), "warning single-replica-on-spot", "Deployment shop/x"),
    (
        managed,
        both(lambda w: w.set_types("m5.large"), exempt("too-few-types", " ")),
        "warning too-few-types",
        "only m5.large",
    ),
]
ONLY_LIVE = [
    (
        managed,
        lambda w: w.revoke("poddisruptionbudgets", "watch"),
        "error missing-kubernetes-rights",
        "may not watch poddisruptionbudgets.policy; grant that to the service account scaling/ca-aws-",
    ),
    (
        managed,
        both(set_(version="1.35"), lambda w: w.container().update(image=AUTOSCALER.replace("33", "35"))),
        "error missing-kubernetes-rights",
        "list deviceclasses.resource.k8s.io",
    ),
    (ours, lambda w: w.revoke("pods", "patch"), "error missing-kubernetes-rights", "a scaler that may not patch nodes"),
    (ours, lambda w: w.disallow("sqs:DeleteMessage"), "error missing-aws-rights", "may not call sqs:DeleteMessage"),
    (managed, lambda w: w.disallow("eks:DescribeNodegroup"), "error missing-aws-rights", "role/autoscaler"),
    (
        managed,
        lambda w: w.tag(keys.cluster_tag("prod"), "true"),
        "error missing-aws-rights",
        "SetDesiredCapacity on eks-spot-",
    ),
    (managed, lambda w: w.policy["Statement"][1].pop("Condition"), "warning unscoped-scaling-rights", "/prod is owned"),
    (ours, set_(waiting=[40, 3]), "error unread-queue", "with 3 waiting"),
    (ours, set_(waiting=None), "error unread-queue", "does not exist"),
    (ours, set_(rule_state="DISABLED"), "error unread-queue", "no EventBridge rule"),
    (ours, lambda w: w.set_flag("queue", None, SIDECAR), "warning no-termination-handler", "nothing completes"),
    (
        managed,
        both(self_managed(), lambda w: w.hooks.update(own={"drain": 3600})),
        "warning slow-termination-hook",
        "3600 s",
    ),
    (managed, lambda w: w.add_instance(w.spot, age=730), "error instance-not-joined", "no Node 12m after"),
    (
        managed,
        lambda w: w.add_group("own", M5, {"kubernetes.io/cluster/prod": "owned"}),
        "warning missing-discovery-tags",
        "cluster-autoscaler/prod",
    ),
]
NEAR_MISSES = [
    (managed, lambda w: w.group("general")["MixedInstancesPolicy"]["InstancesDistribution"].clear()),
    (managed, lambda w: w.add_managed("fixed", ["t3.medium", "t3.large"], sizes=(2, 2))),
    (managed, lambda w: w.add_node("a", w.spot, {"role": "x"}, {"team": "ml:NoSchedule"})),
    (managed, both(self_managed(spot=True), add(runner("nth", HANDLER, kind="DaemonSet")))),
    (managed, both(lambda w: w.set_types("m5.large"), exempt("too-few-types", "licensed for it"))),
    (managed, both(lambda w: w.spot.update(MaxSize=9000), lambda w: w.set_flag("max-nodes-total", 100))),
    (managed, lambda w: w.add_instance(w.spot, age=20, state="Pending")),
    (managed, lambda w: w.add_instance(w.spot, state="Terminating:Wait")),
    (managed, lambda w: w.add_budget("b", desired=1, allowed=1, minAvailable=1)),
    (
        managed,
        both(lambda w: w.add_budget("b", maxUnavailable=0), annotated("PodDisruptionBudget", "budget-blocks-eviction")),
    ),
    (managed, both(lambda w: w.set_priorities(""), annotated("ConfigMap", "priorities-malformed"))),
    (managed, retagged(f"label/{keys.ZONE_LABEL}", ZONES[1])),
    (managed, add(runner("dns", "registry.k8s.io/cpa/cluster-proportional-autoscaler:1", "--namespace=x"))),
    (managed, add(runner("ui", "example/karpenter-dashboard:1"), runner("scaler", "keda:2", "run"))),
    (managed, add(item("Lease", "eks-spot", spec={"renewTime": ago(9000).isoformat()}))),
    (ours, by_attributes(2)),
    (ours, add(runner("nth", HANDLER, kind="DaemonSet", env={"DRY_RUN": "true"}))),
    (ours, both(retagged("label/eks-spot/capacity-type", "x"), outdated)),
    (ours, retagged("taint/node.cilium.io/agent-not-ready", "true:NoExecute")),
    (ours, on_spot_node(taints=[{"key": keys.DRAINING_TAINT}, {"key": keys.AUTOSCALER_DELETION_TAINT}])),
    (ours, renewed(40)),
]
LIVE_NEAR_MISSES = [
    (managed, lambda w: w.add_instance(w.spot, age=200)),
    (managed, lambda w: w.add_group("another-clusters", ["m5.large", "c5.xlarge"], {keys.ENABLED_TAG: "true"})),
    (managed, set_(refused={"all configmaps"})),
    (ours, set_(waiting=[2, 0])),
]


def spoilt(build, change):
    change(world := build())
    return world


def said(diagnosis):
    return [(f"{each.severity} {each.mistake.id}", f"{each.subject} {each.fault}") for each in diagnosis.findings]


def check_found(diagnosis, verdict, words):
    assert [each for each in said(diagnosis) if each[0] == verdict and words in each[1]], said(diagnosis)
    assert verdict.split()[1] not in diagnosis.passed


@pytest.mark.parametrize("mode", ["ready stack", "observe", "off"])
def test_what_the_components_build_is_healthy(live, mode):
    diagnosis = live(ours(evaluate_ready_stack({"scalerImage": "s:1"}) if mode == "ready stack" else small_stack(mode)))
    assert (said(diagnosis), diagnosis.unchecked, tuple(diagnosis.passed)) == ([], [], RULE_IDS)


@pytest.mark.parametrize("build", [ours, managed])
def test_so_are_the_clusters_that_these_tests_spoil(live, by_hand, build):
    assert (said(diagnosis := live(build())), diagnosis.unchecked) == ([], [])
    assert said(by_hand(build())) == []


@pytest.mark.parametrize(("build", "change", "verdict", "words"), IN_THE_LISTING)
def test_a_mistake_is_found_in_a_snapshot_made_by_hand(by_hand, build, change, verdict, words):
    check_found(by_hand(spoilt(build, change)), verdict, words)


@pytest.mark.parametrize(("build", "change", "verdict", "words"), ONLY_LIVE)
def test_a_mistake_is_found_by_asking(live, build, change, verdict, words):
    check_found(diagnosis := live(spoilt(build, change)), verdict, words)
    assert {each for each, _ in said(diagnosis)} == {verdict}


@pytest.mark.parametrize(("build", "change"), NEAR_MISSES)
def test_a_near_miss_is_no_finding(by_hand, build, change):
    assert said(by_hand(spoilt(build, change))) == []


@pytest.mark.parametrize(("build", "change"), LIVE_NEAR_MISSES)
def test_a_near_miss_leaves_a_live_cluster_healthy(live, build, change):
    assert (said(diagnosis := live(spoilt(build, change))), diagnosis.unchecked) == ([], [])


def test_every_rule_has_a_case():
    assert {verdict.split()[1] for _, _, verdict, _ in (*IN_THE_LISTING, *ONLY_LIVE)} == set(RULE_IDS)


def test_a_rule_of_the_pack_is_the_doctors_too_unless_it_is_about_a_program_or_not_about_scaling():
    doctors = [each.mistake for each in CHECKS]
    assert {rule.id for rule in RULES if rule.mistake not in doctors} == {
        *("market-unstated", "desired-capacity-set"),
        *("imdsv1", "unencrypted-disks", "open-endpoint"),
    }


def test_the_manuals_table_is_the_generated_one():
    """To renew it: python -m eks_spot.doctor.rule_table"""
    assert rule_table() in (Path(__file__).parents[2] / "docs/doctor.md").read_text()
