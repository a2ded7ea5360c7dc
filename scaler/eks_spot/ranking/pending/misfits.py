"""Puts in words why the scheduler's filters keep a pod off a new node."""

from collections.abc import Iterator, Mapping, Sequence

from eks_spot.model.errors import listed
from eks_spot.model.pods import NODE_NAME, Pod, PodClass, Term
from eks_spot.model.resources import GIB, MIB, RESOURCE_NAMES
from eks_spot.model.selectors import Requirement, Taint, VolumeRequirement
from eks_spot.ranking.pending.records import Misfit, Reason
from eks_spot.scheduling.gates import tolerates
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.topology import Allowance


def misfits(pod: Pod, host: Host, taints: Sequence[Taint], layout: Layout) -> tuple[Misfit, ...]:
    """Every one, since to mend the first alone would not help."""
    asked = pod.pod_class
    found = [*_of_taints(asked, taints), *_of_labels(asked, host.labels), *_of_room(asked, host)]
    if layout.is_entangled(pod):
        with layout.trial():
            layout.add(new := host.named("judged"))
            found += _of_other_pods(pod, layout.topology.passing_allowance(pod), new.labels)
    return tuple(dict.fromkeys(found))


def _of_taints(asked: PodClass, taints: Sequence[Taint]) -> Iterator[Misfit]:
    for taint in taints:
        if taint.effect != "PreferNoSchedule" and not tolerates(asked, taint):
            value = f"={taint.value}" if taint.value else ""
            yield Misfit(Reason.TAINT, f"the pod does not tolerate {taint.key}{value}:{taint.effect}")


def _of_labels(asked: PodClass, labels: Mapping[str, str]) -> Iterator[Misfit]:
    """By the term that comes nearest."""
    unmet = ([each for each in term if not each.met_by(labels)] for term in asked.node_terms)
    if (nearest := min(unmet, key=len, default=None)) is None:
        yield Misfit(Reason.NODE_SELECTOR, "the pod's node affinity selects no node")
    for each in nearest or ():
        has = f"the group has {labels[each.key]}" if each.key in labels else "the group has no such label"
        if isinstance(each, VolumeRequirement):
            yield Misfit(Reason.VOLUME_ZONE, f"the pod's volume needs {_written(each)}, and {has}")
        elif each.key == NODE_NAME:
            yield Misfit(Reason.NODE_SELECTOR, f"the pod asks for the node {' or '.join(each.values)}")
        elif each.key:
            yield Misfit(Reason.NODE_SELECTOR, f"the pod needs {_written(each)}, and {has}")
        else:
            yield Misfit(Reason.NODE_SELECTOR, "the pod's node affinity has a term that selects no node")


def _of_room(asked: PodClass, host: Host) -> Iterator[Misfit]:
    for name, wanted, free, whole in zip(RESOURCE_NAMES, asked.requests, host.free, host.allocatable, strict=True):
        if wanted > free:
            beside = f" beside its DaemonSets, of {_amount(name, whole)}" if free < whole else ""
            has = f"a node has {_amount(name, free)}{beside}"
            yield Misfit(Reason.SIZE, f"the pod asks for {_amount(name, wanted)} of {name}, and {has}")
    for name, wanted in asked.extras:
        if wanted > (left := host.free_of(name)):
            yield Misfit(Reason.SIZE, f"the pod asks for {wanted} of {name}, and a node has {max(left, 0):.0f}")
    for port in asked.ports:
        if any(map(port.clashes_with, host.ports)):
            yield Misfit(Reason.HOST_PORT, f"a DaemonSet has host port {port.port}/{port.protocol}")


def _of_other_pods(pod: Pod, allowance: Allowance, labels: Mapping[str, str]) -> Iterator[Misfit]:
    """An allowance has the pod's own terms first and its spreads last. Other pods' terms are between them."""
    rules, (limits, needed) = pod.required, allowance
    first_spread = len(limits) - len(rules.spreads)

    def place(key: str) -> str:
        return f"{key}={labels[key]}"

    for number, limit in enumerate(limits):
        if Allowance([limit], []).covers(labels):
            continue
        if number >= first_spread:
            spread = rules.spreads[number - first_spread]
            skew = f"would pass its maxSkew of {spread.max_skew}"
            yield Misfit(Reason.TOPOLOGY_SPREAD, f"one more pod in {place(limit[0])} {skew}")
        elif number < len(rules.repels):
            shunned = _selected(rules.repels[number])
            yield Misfit(Reason.POD_ANTI_AFFINITY, f"the pod shuns {shunned}, and {place(limit[0])} has one")
        else:
            yield Misfit(Reason.POD_ANTI_AFFINITY, f"a pod in {place(limit[0])} shuns it")
    for number, (key, values) in enumerate(needed):
        attracted = number < len(rules.attracts)
        if key not in labels:
            reason = Reason.POD_AFFINITY if attracted else Reason.TOPOLOGY_SPREAD
            yield Misfit(reason, f"the group has no label {key}, which is the rule's topologyKey")
        elif values is not None and labels[key] not in values:
            where = "a new node" if labels[key].startswith("new/") else place(key)
            yield Misfit(
                Reason.POD_AFFINITY, f"the pod needs {_selected(rules.attracts[number])}, and {where} has none"
            )


def _selected(term: Term) -> str:
    return f"pods with {listed(map(_written, term.selector))}" if term.selector else "any pod"


def _written(requirement: Requirement) -> str:
    """As kubectl's --selector takes it."""
    key, values = requirement.key, ",".join(requirement.values)
    forms = {
        "In": f"{key}={values}" if len(requirement.values) == 1 else f"{key} in ({values})",
        "NotIn": f"{key} notin ({values})",
        "Exists": key,
        "DoesNotExist": f"!{key}",
        "Gt": f"{key}>{values}",
        "Lt": f"{key}<{values}",
    }
    return forms.get(requirement.operator, f"{key} {requirement.operator} ({values})")


def _amount(name: str, amount: int) -> str:
    if name == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if name in ("memory", "ephemeral-storage") and amount >= MIB:
        return f"{amount // MIB}Mi" if amount % GIB else f"{amount // GIB}Gi"
    return str(amount)
