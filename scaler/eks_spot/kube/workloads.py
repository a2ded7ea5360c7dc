"""From controllers, budgets, Services and quotas to the model's."""

import re

from eks_spot.kube import wire
from eks_spot.kube.pod_classes import pod_class
from eks_spot.kube.selectors import label_selector
from eks_spot.model.pods import Owner, PodSelector
from eks_spot.model.resources import parse_amounts
from eks_spot.model.selectors import NOTHING, selecting
from eks_spot.model.workloads import Budget, Deployment, Quota, Service, Workload

_LOAD_BALANCER = "service.beta.kubernetes.io/aws-load-balancer"
_AMOUNT = re.compile(r"([0-9]{1,10})(%?)")


def read_workload(kind: str, controller: wire.Controller) -> Workload | None:
    metadata, spec, status = controller.metadata, controller.spec, controller.status
    if metadata.deletion_timestamp:
        return None
    # With the OnDelete strategy the current revision never catches up, though every pod has.
    all_updated = status.updated_replicas and not status.current_replicas
    return Workload(
        id=Owner(kind, metadata.namespace, metadata.name),
        replicas=spec.replicas,
        parent=metadata.owner,
        updating=status.current_revision != status.update_revision and not all_updated,
        pinned=bool(spec.template.spec.node_name),
        template=pod_class(spec.template.spec) if spec.replicas or kind != "ReplicaSet" else None,
        min_ready_seconds=spec.min_ready_seconds,
    )


def read_deployment(deployment: wire.Controller) -> Deployment:
    metadata, strategy, status = deployment.metadata, deployment.spec.strategy, deployment.status
    no_surge = "maxSurge: 0" if _is_zero(strategy.rolling_update.max_surge) else ""
    # The API server lets nothing else in. A file written by hand gets the default.
    number, percent = (
        found.groups() if (found := _AMOUNT.fullmatch(str(strategy.rolling_update.max_surge))) else (25, "%")
    )
    return Deployment(
        id=Owner("Deployment", metadata.namespace, metadata.name),
        updating=status.updated_replicas < status.replicas,
        stale=_is_behind(status.observed_generation, metadata),
        never_doubles="the Recreate strategy" if strategy.type == "Recreate" else no_surge,
        surge_pods=0 if percent else int(number),
        surge_percent=int(number) if percent else 0,
        template=None if deployment.spec.replicas else pod_class(deployment.spec.template.spec),
    )


def read_budget(budget: wire.Budget) -> Budget:
    metadata, spec, status = budget.metadata, budget.spec, budget.status
    return Budget(
        key=metadata.key,
        pods=PodSelector(label_selector(spec.selector), metadata.namespace),
        allowed=status.disruptions_allowed,
        healthy=status.current_healthy,
        desired=status.desired_healthy,
        stale=_is_behind(status.observed_generation, metadata),
        lets_unready_go=spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        forbids_all=_is_zero(spec.max_unavailable) or spec.min_available == "100%",
    )


def read_service(service: wire.Service) -> Service:
    metadata, spec = service.metadata, service.spec
    to_pods = (
        metadata.annotations.get(f"{_LOAD_BALANCER}-nlb-target-type") == "ip"
        or metadata.annotations.get(f"{_LOAD_BALANCER}-type") == "nlb-ip"
        or not spec.allocate_load_balancer_node_ports
    )
    # A NodePort is how an Ingress's load balancer reaches instances.
    through_nodes = spec.type == "NodePort" or (spec.type == "LoadBalancer" and not to_pods)
    return Service(metadata.key, PodSelector(selecting(spec.selector) or NOTHING, metadata.namespace), through_nodes)


def read_quota(quota: wire.Quota) -> Quota:
    hard, used = parse_amounts(quota.status.hard | quota.spec.hard), parse_amounts(quota.status.used)
    return Quota(quota.metadata.key, {name: limit - used[name] for name, limit in hard.items()})


def _is_behind(observed_generation: int | None, metadata: wire.Metadata) -> bool:
    return observed_generation is not None and observed_generation < metadata.generation


def _is_zero(amount: int | str | None) -> bool:
    return re.fullmatch(r"0+%?", str(amount)) is not None
