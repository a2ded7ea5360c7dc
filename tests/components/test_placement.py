import copy
import json
import warnings

import pulumi
import pulumi_kubernetes as k8s
import pytest
from pulumi_kubernetes.core import v1

from eks_spot.model.errors import BadInput
from pulumi_eks_spot import SpotNodePool, placement
from pulumi_eks_spot.offline import evaluate
from tests.components.declared import bare_cluster, only

APP = {"app": "web"}
REQUIRED, PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
ARM = {"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]}
EVERYTHING = (
    placement.one_per_node(APP)
    | placement.spread_across_zones(APP)
    | placement.on_pool("builds", taints={"ci": "true:NoSchedule"})
    | placement.on_demand_only()
    | placement.do_not_disrupt()
)
IN_KUBERNETES = {
    "metadata": {"labels": {"team_name": "shop"}},
    "spec": {
        "containers": [{"name": "web"}],
        "nodeSelector": {"disk_kind": "ssd"},
        "tolerations": [{"key": "own"}],
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [ARM]}]}}},
    },
}


def in_python():
    terms = {"node_selector_terms": [{"match_expressions": [ARM]}]}
    affinity = {"node_affinity": {"required_during_scheduling_ignored_during_execution": terms}}
    spec = {"containers": [{"name": "web"}], "node_selector": {"disk_kind": "ssd"}, "tolerations": [{"key": "own"}]}
    return {"metadata": {"labels": {"team_name": "shop"}}, "spec": {**spec, "affinity": affinity}}


def as_args(wrap=lambda value: value):
    terms = v1.NodeSelectorArgs(
        node_selector_terms=[v1.NodeSelectorTermArgs(match_expressions=[v1.NodeSelectorRequirementArgs(**ARM)])]
    )
    affinity = v1.AffinityArgs(
        node_affinity=v1.NodeAffinityArgs(required_during_scheduling_ignored_during_execution=terms)
    )
    spec = v1.PodSpecArgs(
        containers=[v1.ContainerArgs(name="web")],
        node_selector=wrap({"disk_kind": "ssd"}),
        tolerations=wrap([v1.TolerationArgs(key="own")]),
        affinity=wrap(affinity),
    )
    return v1.PodTemplateSpecArgs(metadata=wrap(k8s.meta.v1.ObjectMetaArgs(labels={"team_name": "shop"})), spec=spec)


def sent(template):
    """What the provider gets of a Deployment with this template."""
    declared = evaluate(lambda: k8s.apps.v1.Deployment("web", spec={"selector": {}, "template": template()}))
    return only(declared, "Deployment").inputs["spec"]["template"]


@pytest.mark.parametrize(
    "template",
    [
        lambda: IN_KUBERNETES,
        in_python,
        as_args,
        lambda: as_args(pulumi.Output.from_input),
        lambda: pulumi.Output.from_input(in_python()),
        lambda: {**in_python(), "spec": pulumi.Output.from_input(as_args().spec)},
    ],
)
def test_every_way_of_writing_a_pod_gives_the_same_result(template):
    assert sent(lambda: EVERYTHING.apply(template())) == EVERYTHING.apply(IN_KUBERNETES)


def test_what_the_pod_asked_for_stays_and_the_original_is_untouched():
    before = copy.deepcopy(IN_KUBERNETES)
    result = json.loads(json.dumps(EVERYTHING.apply(IN_KUBERNETES)))
    assert before == IN_KUBERNETES
    assert result["metadata"]["labels"] == {"team_name": "shop", "app": "web"}
    assert result["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    assert result["spec"]["nodeSelector"] == {"disk_kind": "ssd", "eks-spot/pool": "builds"}
    assert [each["key"] for each in result["spec"]["tolerations"]] == ["own", "ci"]
    # Terms are alternatives, so each must hold both rules.
    terms = result["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert [(term["matchExpressions"][0], len(term["matchExpressions"])) for term in terms] == [(ARM, 2)] * 2


def test_it_applies_at_any_level_of_a_workload_and_twice_is_as_once():
    where = placement.one_per_node(APP) | placement.on_demand_only() | placement.spread_across_zones(APP)
    once = where.apply(IN_KUBERNETES)
    assert where.apply(once) == once
    assert where.apply(IN_KUBERNETES["spec"]) == once["spec"]
    cron_job = {"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": IN_KUBERNETES}}}}
    assert where.apply(cron_job) == {"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": once}}}}


def test_one_per_node_is_a_required_anti_affinity_and_not_a_spread():
    term = {"labelSelector": {"matchLabels": APP}, "topologyKey": "kubernetes.io/hostname"}
    assert placement.one_per_node(APP, across_rollouts=True).spec == {
        "affinity": {"podAntiAffinity": {REQUIRED: [term]}}
    }
    (by_revision,) = placement.one_per_node(APP).spec["affinity"]["podAntiAffinity"][REQUIRED]
    assert by_revision == {**term, "matchLabelKeys": ["pod-template-hash"]}


def test_same_zone_is_soft_on_both_counts_unless_asked():
    def kinds(**options):
        spec = placement.same_zone_different_nodes(APP, **options).spec
        return {kind: list(rules) for kind, rules in spec["affinity"].items()}, spec.get("nodeSelector")

    assert kinds() == ({"podAffinity": [PREFERRED], "podAntiAffinity": [PREFERRED]}, None)
    assert kinds(required=True) == ({"podAffinity": [REQUIRED], "podAntiAffinity": [REQUIRED]}, None)
    assert kinds(zone="us-east-1c") == ({"podAntiAffinity": [PREFERRED]}, {"topology.kubernetes.io/zone": "us-east-1c"})


@pytest.mark.parametrize(
    ("volumes", "warns"),
    [
        ([{"name": "data", "persistentVolumeClaim": {"claimName": "db"}}], True),
        ([], True),  # a StatefulSet's claim template
        ([{"name": "data", "emptyDir": {}}], False),
    ],
)
def test_volumes_with_no_zone_get_a_warning(volumes, warns):
    pod = {"containers": [{"name": "db", "volumeMounts": [{"name": "data"}]}], "volumes": volumes}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        placement.same_zone_different_nodes(APP, zone="us-east-1c").apply(pod)
        assert not caught
        (placement.prefer_spot() | placement.same_zone_different_nodes(APP)).apply(pod)
    assert [each.category for each in caught] == [placement.VolumeZoneWarning] * warns


@pytest.mark.parametrize("wrap", [lambda value: value, pulumi.Output.from_input])
def test_a_pool_brings_its_own_taints(wrap):
    def template():
        pool = SpotNodePool("gpu", cluster=bare_cluster(autoscaler=False), gpus=1, taints=wrap({"ml": "NoExecute"}))
        return placement.on_pool(pool).apply({"spec": {"containers": []}})

    spec = sent(template)["spec"]
    assert spec["nodeSelector"] == {"eks-spot/pool": "gpu"}
    assert [tuple(each[key] for key in ("key", "value", "effect")) for each in spec["tolerations"]] == [
        ("ml", "", "NoExecute"),
        ("nvidia.com/gpu", "true", "NoSchedule"),
    ]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: placement.one_per_node({}), "give those that the pods share"),
        (lambda: placement.one_per_node("web"), "labels is 'web'"),
        (lambda: placement.one_per_node({"app": "a b"}), r"labels\['app'\] has the value"),
        (lambda: placement.on_pool("a") | placement.on_pool("b"), "is 'a', and a placement needs 'b'"),
        (lambda: placement.one_per_node({"team_name": "other"}).apply(IN_KUBERNETES), "is 'shop'"),
        (lambda: placement.do_not_disrupt().apply(IN_KUBERNETES["spec"]), "give the template"),
        (lambda: placement.prefer_spot().apply({"name": "web"}), "give a pod spec"),
        (lambda: placement.spread_across_zones(APP, min_zones=3), "add required=True"),
        (lambda: placement.spread_across_zones(APP) | placement.spread_across_zones(APP, max_skew=2), "already"),
        (lambda: placement.spread_across_zones(APP, max_skew=0), "max_skew is 0"),
        (lambda: placement.same_zone_different_nodes(APP, zone="us east"), "zone"),
    ],
)
def test_a_mistake_is_named(attempt, message):
    with pytest.raises(BadInput, match=message):
        attempt()


def test_a_rules_arguments_may_be_outputs():
    def placed(given):
        where = (
            placement.same_zone_different_nodes(given(APP), zone=given("us-east-1a"))
            | placement.one_per_node({"app": given("web")})
            | placement.spread_across_zones(APP, required=True, max_skew=given(2), min_zones=given(3))
            | placement.on_pool(given("builds"), taints={"ci": given("true:NoSchedule")})
        )
        return where.apply(IN_KUBERNETES)

    assert sent(lambda: placed(pulumi.Output.from_input)) == placed(lambda value: value)
