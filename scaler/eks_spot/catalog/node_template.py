"""The labels and taints that a pool gives its nodes, and the tags that tell the autoscaler of them."""

from collections.abc import Mapping, Sequence

from eks_spot.catalog.shape import Shape
from eks_spot.model import keys
from eks_spot.model.groups import Market
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import Taint


def node_labels(pool: str, market: Market, shape: Shape) -> dict[str, str]:
    # The autoscaler counts a node with this label as unready until its GPUs are allocatable.
    gpu = {keys.ACCELERATOR_LABEL: keys.ACCELERATOR} if shape.gpus else {}
    return {**gpu, keys.POOL_LABEL: pool, keys.MARKET_LABEL: str(market)}


def with_gpu_taint(taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    return taints if any(taint.key == keys.GPU for taint in taints) else (*taints, Taint(keys.GPU, "true"))


def template_tags(
    shape: Shape, zone: str, labels: Mapping[str, str], taints: Sequence[Taint], allocatable: Resources
) -> dict[str, str]:
    """All that the autoscaler knows of a group with no node."""
    place = {keys.ARCH_LABEL: shape.architecture.in_kubernetes, keys.ZONE_LABEL: zone, keys.EBS_ZONE_LABEL: zone}
    return {
        **{keys.LABEL_TAG_PREFIX + key: value for key, value in {**labels, **place}.items()},
        **{keys.TAINT_TAG_PREFIX + taint.key: f"{taint.value}:{taint.effect}" for taint in taints},
        **{keys.RESOURCE_TAG_PREFIX + name: amount for name, amount in allocatable.quantities().items()},
    }
