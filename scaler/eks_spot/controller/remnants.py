"""What mode `on` has left in a cluster. No other mode may take it away, so the user is told how."""

from eks_spot.controller.marks import how_to_lift
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Mark
from eks_spot.model.pods import Pod


def of_a_drain(cluster: Cluster) -> bool:
    """A plan would blame the user for those. Any other mark is as mode `on` would have it between moves."""
    return any(Mark.CORDONED in node.marks for node in cluster.nodes) or bool(_released(cluster))


def described(cluster: Cluster) -> str:
    said = []
    if marked := [node for node in cluster.nodes if node.marks]:
        said.append(f"Mode on left marks that only that mode lifts. {how_to_lift(marked)}")
    if released := _released(cluster):
        commands = (
            f"kubectl label -n {pod.namespace} pod {pod.name} {keys.TEMPLATE_HASH_LABEL}={pod.released}"
            for pod in released
        )
        said.append(f"A move in mode on left pods without their ReplicaSet. To give them back: {'; '.join(commands)}")
    return ". ".join(said)


def _released(cluster: Cluster) -> list[Pod]:
    return [pod for pod in cluster.pods if pod.still_released]
