"""Preferred rules, measured so that a pod's new place can be compared with its old one."""

from collections.abc import Mapping

from eks_spot.model.pods import Pod
from eks_spot.model.selectors import selects
from eks_spot.scheduling.census import by_domain
from eks_spot.scheduling.layout import Layout

Discomfort = Mapping[str, int]
"""By the name of a preference, how badly a place meets it."""


def discomfort(layout: Layout, pod: Pod, name: str) -> Discomfort:
    """For a pod that is on no node."""
    host, topology, rules = layout.hosts[name], layout.topology, pod.preferred
    found = {"keeping off PreferNoSchedule taints": host.gate.discouragements(pod.pod_class)}

    def add(preference: str, amount: int) -> None:
        found[preference] = found.get(preference, 0) + amount

    for weight, term in pod.preferred_nodes:
        add("preferred node affinity", 0 if selects(term, host.labels) else weight)
    for near in rules.attracts:
        add(f"preferred affinity by {near.key}", host.labels.get(near.key) not in topology.pods_by_domain(near))
    for apart in rules.repels:
        add(f"preferred anti-affinity by {apart.key}", topology.pods_by_domain(apart)[host.labels.get(apart.key, "")])
    for theirs in layout.census.terms_on(pod).difference(rules.repels):
        if holders := layout.census.preferred.repels.get(theirs):
            domains = by_domain(holders.items(), theirs.key, topology.labels)
            add(f"another pod's preferred anti-affinity by {theirs.key}", domains[host.labels.get(theirs.key, "")])
    for spread in rules.spreads:
        key = spread.term.key
        counts = by_domain(layout.census.selected_by(spread.term, terminating=False), key, topology.labels)
        add(f"a soft spread by {key}", max(0, counts[host.labels.get(key, "")] + 1 - spread.max_skew))
    return found


def given_up(before: Discomfort, after: Discomfort) -> list[str]:
    return [preference for preference, amount in after.items() if amount > before.get(preference, 0)]
