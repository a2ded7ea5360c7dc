"""The placement rules. Each `labels` is what the pods of one workload have in common, as in its selector."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pulumi

from eks_spot.catalog.labels_and_taints import checked_taints
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Market
from eks_spot.model.names import check_label
from eks_spot.model.selectors import Taint
from pulumi_eks_spot.arguments import whole_number
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.placement.merging import Placement

if TYPE_CHECKING:
    from pulumi_eks_spot.node_pool import SpotNodePool

Labels = pulumi.Input[Mapping[str, pulumi.Input[str]]]

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_STRONGEST = 100


def one_per_node(labels: Labels, *, across_rollouts: bool = False) -> Placement:
    """Never two of these pods on one node. The autoscaler adds a node for each, all at once.

    :param across_rollouts: Also keep a Deployment's new pods from its old ones. A rollout then needs a spare node, or a
        `maxUnavailable` above 0.
    """
    # A spread by host would let them collapse onto one node once the others are gone.
    term = _term(labels, keys.HOSTNAME_LABEL, by_revision=not across_rollouts)
    return Placement({"affinity": {"podAntiAffinity": {_REQUIRED: [term]}}}, _checked(labels))


def same_zone_different_nodes(
    labels: Labels, *, required: bool = False, zone: pulumi.Input[str] | None = None
) -> Placement:
    """For tightly coupled jobs, such as MPI. By default both are preferences, so no pod is left unschedulable.

    :param required: Needed if nodes must be added for the job, since the autoscaler ignores preferences.
    :param zone: Needed if the pods have volumes. It is always required.
    """
    terms = {"podAntiAffinity": _term(labels, keys.HOSTNAME_LABEL, by_revision=True)}
    if zone is None:
        terms["podAffinity"] = _term(labels, keys.ZONE_LABEL, by_revision=False)
    affinity = {
        kind: {_REQUIRED: [term]} if required else {_PREFERRED: [{"weight": _STRONGEST, "podAffinityTerm": term}]}
        for kind, term in terms.items()
    }
    together = Placement({"affinity": affinity}, _checked(labels), _shares_a_zone=True)
    return together if zone is None else together | _selecting("zone", keys.ZONE_LABEL, zone)


def spread_across_zones(
    labels: Labels,
    *,
    required: bool = False,
    max_skew: pulumi.Input[int] = 1,
    min_zones: pulumi.Input[int] | None = None,
) -> Placement:
    """As evenly as the nodes allow.

    :param required: The autoscaler then adds nodes where they are needed, and pods wait while a zone has no capacity.
    :param min_zones: With `required`, how many zones must be used, even if they have no node yet. By default 2.
    """
    spread = {
        **_term(labels, keys.ZONE_LABEL, by_revision=True),
        "maxSkew": derive(whole_number, "max_skew", max_skew, 1, 1_000_000),
        "whenUnsatisfiable": "DoNotSchedule" if required else "ScheduleAnyway",
        # Otherwise a zone with only a tainted node, such as a system node, counts as one that the pods could use.
        "nodeTaintsPolicy": "Honor",
    }
    if required:
        spread["minDomains"] = derive(whole_number, "min_zones", 2 if min_zones is None else min_zones, 1, 10)
    elif min_zones is not None:
        raise BadInput(f"min_zones is {min_zones!r}, which only a required spread can have; add required=True")
    return Placement({"topologySpreadConstraints": [spread]}, _checked(labels))


def on_pool(
    pool: SpotNodePool | pulumi.Input[str], *, taints: pulumi.Input[Mapping[str, pulumi.Input[str]]] | None = None
) -> Placement:
    """On that pool's nodes, tolerating its taints.

    :param pool: A SpotNodePool, or the name of one in another stack.
    :param taints: With a name, the pool's taints, as they were given to it.
    """
    given = derive(checked_taints, {} if taints is None else taints)
    name, own = (pool.name, pool._taints) if isinstance(pool, pulumi.Resource) else (pool, ())
    tolerations = derive(_tolerations, own, given)
    return _selecting("pool", keys.POOL_LABEL, name) | Placement({"tolerations": tolerations} if tolerations else {})


def prefer_spot() -> Placement:
    """On a spot node if one has room, and otherwise on any."""
    spot = _markets(Market.SPOT, "SPOT")
    return Placement(
        {"affinity": {"nodeAffinity": {_PREFERRED: [{"weight": _STRONGEST, "preference": each} for each in spot]}}}
    )


def on_demand_only() -> Placement:
    """On a pool's on-demand nodes, or those of a managed node group."""
    terms = _markets(Market.ON_DEMAND, "ON_DEMAND")
    return Placement({"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}})


def do_not_disrupt() -> Placement:
    """Neither the scaler nor the autoscaler evicts the pod. AWS can still reclaim a spot node: see on_demand_only."""
    return Placement(annotations={keys.SAFE_TO_EVICT: "false", keys.DO_NOT_DISRUPT: "true"})


def _checked(labels: Labels) -> pulumi.Input[dict[str, Any]]:
    if isinstance(labels, pulumi.Output):
        return labels.apply(_checked)
    if not isinstance(labels, Mapping) or not labels:
        raise BadInput(f'labels is {labels!r}; give those that the pods share, such as {{"app": "web"}}')
    for key, value in labels.items():
        derive(check_label, "labels", key, value)
    return dict(labels)


def _term(labels: Labels, topology_key: str, *, by_revision: bool) -> dict[str, Any]:
    # A Deployment's new pods then ignore its old ones, and a rollout needs no spare node. Other pods lack the label.
    revision = {"matchLabelKeys": ["pod-template-hash"]} if by_revision else {}
    return {"labelSelector": {"matchLabels": _checked(labels)}, "topologyKey": topology_key, **revision}


def _selecting(field: str, key: str, value: object) -> Placement:
    derive(check_label, field, key, value)
    return Placement({"nodeSelector": {key: value}})


def _markets(ours: Market, managed: str) -> list[dict[str, Any]]:
    values = {keys.MARKET_LABEL: str(ours), keys.MANAGED_MARKET_LABEL: managed}
    return [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]} for key, value in values.items()]


def _tolerations(own: Sequence[Taint], given: Sequence[Taint]) -> list[dict[str, str]]:
    taints = dict.fromkeys([*own, *given])
    return [{"key": each.key, "operator": "Equal", "value": each.value, "effect": each.effect} for each in taints]
