"""A pool's groups, with all that makes their tags true of their nodes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from eks_spot.catalog import node_template
from eks_spot.catalog.choice import ShapeRequest, choose_shapes
from eks_spot.catalog.group_tags import MOST_TAGS, cluster_tags, pool_tags
from eks_spot.catalog.instance_types import Lookup, known_types
from eks_spot.catalog.pool_layout import PlannedGroup, plan_groups
from eks_spot.catalog.shape import LEAST_PODS, MOST_PODS
from eks_spot.model.errors import BadInput
from eks_spot.model.pool_sizes import PoolSize
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import Taint


@dataclass(frozen=True, kw_only=True)
class Pool:
    """As SpotNodePool's arguments."""

    name: str
    cluster: str
    region: str
    zones: Sequence[str]
    request: ShapeRequest
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    on_demand_fallback: bool
    max_nodes: int
    priority: int
    disk_gib: int
    max_pods: int | None


@dataclass(frozen=True, kw_only=True)
class PoolGroup:
    planned: PlannedGroup
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    max_pods: int
    kube_reserved: Resources
    tags: Mapping[str, str]


def groups_of(pool: Pool, offered: Mapping[str, Collection[str]] | None, lookup: Lookup) -> list[PoolGroup]:
    """With no `offered`, every zone is taken to have every type."""
    if offered is None:
        named = (name for shape in choose_shapes(pool.request, lookup).shapes for name in shape.type_names)
        offered = dict.fromkeys(pool.zones, frozenset([*known_types(), *named]))
    planned = plan_groups(pool.name, pool.request, offered, on_demand_fallback=pool.on_demand_fallback, lookup=lookup)
    most = min(MOST_PODS, *(group.shape.most_pods for group in planned))
    if pool.max_pods is not None and not LEAST_PODS <= pool.max_pods <= most:
        raise BadInput(f"--max-pods is {pool.max_pods}; for these shapes give {LEAST_PODS} to {most}")
    return [_group(pool, each) for each in planned]


def notes_on(groups: Sequence[PoolGroup]) -> list[str]:
    notes = {node_template.accelerator_warning(each.planned.pool, each.planned.shape) for each in groups} - {""}
    if any(each.planned.shape.gpus for each in groups):
        notes.add("A node offers its GPUs only if the cluster runs NVIDIA's device plugin.")
    if any(each.max_pods > each.planned.shape.default_max_pods for each in groups):
        notes.add("So many pods on a node need prefix delegation in the cluster's CNI.")
    return sorted(notes)


def check_tag_count(group: PoolGroup, added_by_tool: int = 0) -> None:
    if (excess := len(group.tags) + added_by_tool - MOST_TAGS) > 0:
        raise BadInput(f"each of --labels and --taints is a tag, and a group takes {MOST_TAGS}; give {excess} fewer")


def _group(pool: Pool, planned: PlannedGroup) -> PoolGroup:
    shape = planned.shape
    allocatable = shape.allocatable(pool.disk_gib, pool.max_pods)
    node_template.check_launchable(shape, planned.market, allocatable)
    labels = {**pool.labels, **node_template.node_labels(pool.name, planned.market, shape)}
    taints = node_template.with_gpu_taint(pool.taints) if shape.gpus else pool.taints
    tags = {
        **cluster_tags(pool.cluster),
        **pool_tags(pool.name, pool.priority, PoolSize(pool.max_nodes)),
        **node_template.template_tags(shape, planned.zone, labels, taints, allocatable),
    }
    return PoolGroup(
        planned=planned,
        labels=dict(sorted(labels.items())),
        taints=taints,
        max_pods=allocatable.pods,
        kube_reserved=shape.kube_reserved(pool.max_pods),
        tags=dict(sorted(tags.items())),
    )
