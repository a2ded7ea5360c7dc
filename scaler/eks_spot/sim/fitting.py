"""How the Cluster Autoscaler tries pods on nodes: by the scheduler's filters alone, and round robin."""

from collections.abc import Iterable, Sequence

from eks_spot.model.pods import Pod
from eks_spot.scheduling.layout import Layout


def tried_in_turn(layout: Layout, names: Sequence[str], pods: Iterable[Pod]) -> list[tuple[Pod, str]]:
    """Places those that fit, and says where. The search for each starts after the node that took the one before."""
    homes, refused, start = [], set[object](), 0
    for pod in pods:
        turns = range(start, start + len(names)) if (pod.owner, pod.pod_class) not in refused else ()
        if (turn := next((turn for turn in turns if layout.takes(pod, names[turn % len(names)])), None)) is None:
            refused.add((pod.owner, pod.pod_class))
        else:
            layout.place(pod, home := names[turn % len(names)])
            homes.append((pod, home))
            start = turn % len(names) + 1
    return homes
