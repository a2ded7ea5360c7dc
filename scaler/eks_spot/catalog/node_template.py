"""What a pool's nodes are: as the kubelet is told it, and as the autoscaler is."""

from collections.abc import Mapping, Sequence

from eks_spot.catalog.instance_types import Trait
from eks_spot.catalog.shape import Shape
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.groups import Market
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import Taint

NODE_CONFIG_HEAD = {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig"}


def node_labels(pool: str, market: Market, shape: Shape) -> dict[str, str]:
    # The autoscaler counts a node with this label as unready until its GPUs are allocatable.
    gpu = {keys.ACCELERATOR_LABEL: keys.ACCELERATOR} if shape.gpus else {}
    return {**gpu, keys.POOL_LABEL: pool, keys.MARKET_LABEL: str(market)}


def with_gpu_taint(taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    return taints if any(taint.key == keys.GPU for taint in taints) else (*taints, Taint(keys.GPU, "true"))


def check_launchable(shape: Shape, market: Market, allocatable: Resources) -> None:
    if not allocatable.memory:
        raise BadInput(
            f"a node of the shape {shape.name} would reserve all its memory for the system, with "
            f"{allocatable.pods} pod slots; choose a larger shape, or lower max_pods"
        )
    if market is Market.SPOT and (unsold := [member.name for member in shape.types if not member.spot]):
        raise BadInput(f"the pool has {listed(unsold)}, which AWS does not sell as spot; choose another type")


def accelerator_warning(pool: str, shape: Shape) -> str:
    special = [member.name for member in shape.types if Trait.ACCELERATOR in member.traits]
    return f"{pool} has {listed(special)}. Its nodes will not offer their accelerators to pods." if special else ""


def nodeadm_kubelet(
    labels: Mapping[str, str], taints: Sequence[Taint], max_pods: int, kube_reserved: Resources
) -> dict[str, object]:
    """The `spec.kubelet` of a NodeConfig."""
    flags = ["--node-labels=" + ",".join(f"{key}={value}" for key, value in sorted(labels.items()))]
    if taints:
        written = (f"{taint.key}={taint.value}:{taint.effect}" for taint in taints)
        flags.append("--register-with-taints=" + ",".join(sorted(written)))
    return {"config": kubelet_config(max_pods, kube_reserved), "flags": flags}


def kubelet_config(max_pods: int, kube_reserved: Resources) -> dict[str, object]:
    # Both: nodeadm would otherwise reserve memory by each type's own pod limit, whatever maxPods says.
    return {"maxPods": max_pods, "kubeReserved": kube_reserved.quantities()}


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
