"""Preferred rules, measured so that a pod's new place can be compared with its old one."""

from collections.abc import Mapping

from eks_spot.model.pods import Pod
from eks_spot.model.selectors import selects
from eks_spot.scheduling.census import Counts
from eks_spot.scheduling.layout import Layout

Discomfort = Mapping[str, int]
"""By the name of a preference, how badly a place meets it."""


def discomfort(layout: Layout, pod: Pod, name: str) -> Discomfort:
    """For a pod that is on no node."""
    host, census, rules = layout.hosts[name], layout.census, pod.preferred
    found = {"keeping off PreferNoSchedule taints": host.gate.discouragements(pod.pod_class)}

    def add(preference: str, amount: int) -> None:
        found[preference] = found.get(preference, 0) + amount

    def here(counts: Counts, key: str) -> int:
        return counts.get(host.labels.get(key, ""), 0)

    for weight, term in pod.preferred_nodes:
        add("preferred node affinity", 0 if selects(term, host.labels) else weight)
    for near in rules.attracts:
        add(f"preferred affinity by {near.key}", host.labels.get(near.key) not in census.selected_by(near))
    for apart in rules.repels:
        add(f"preferred anti-affinity by {apart.key}", here(census.selected_by(apart), apart.key))
    for theirs in census.kin_of(pod).terms_in_order if census.preferred.repels else ():
        holders = census.preferred.repels.get(theirs)
        if holders and (holders.counts or holders.unlabelled) and theirs not in rules.repels:
            add(f"another pod's preferred anti-affinity by {theirs.key}", here(holders.counts, theirs.key))
    for spread in rules.spreads:
        key = spread.term.key
        add(f"a soft spread by {key}", max(0, here(census.staying(spread.term), key) + 1 - spread.max_skew))
    return found


def given_up(before: Discomfort, after: Discomfort) -> list[str]:
    return [preference for preference, amount in after.items() if amount > before.get(preference, 0)]
