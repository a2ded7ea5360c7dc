"""Rules that hold a group's template tags against its nodes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from eks_spot.doctor.checks.check import Check, Found, of_groups
from eks_spot.doctor.evidence import Evidence, SeenGroup, labels_of
from eks_spot.doctor.examination import Topic
from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.errors import BadInput
from eks_spot.model.resources import RESOURCE_NAMES, Resources, parse_quantity
from eks_spot.model.selectors import Taint
from eks_spot.rules import template_tags
from eks_spot.rules.mistake import Fault

# By then its device plugins have reported, and whatever labels it or lifts its start-up taints has done so.
_SETTLED_SECONDS = 300
# Many tag the type's whole size, as the autoscaler itself assumes. A t3.small's memory is 1.43 times what it offers.
_FAR = 1.5


def template_tags_wrong(group: SeenGroup, evidence: Evidence) -> Iterator[Fault | Found]:
    settings = group.settings
    taints, amounts = settings.tags_under(keys.TAINT_TAG_PREFIX), settings.tags_under(keys.RESOURCE_TAG_PREFIX)
    yield from template_tags.unreadable(taints, amounts)
    # AWS may choose any of a group's zones and types, and a tag can name only one.
    any_of = {*group.model.zones, *group.model.types}
    labels = {key: value for key, value in settings.tags_under(keys.LABEL_TAG_PREFIX).items() if value not in any_of}
    if (labels or taints or amounts) and (nodes := _telling_nodes(group, evidence)):
        yield from template_tags.contradicted("label", labels, labels_of(nodes))
        yield from template_tags.contradicted("taint", template_tags.readable_taints(taints), _taints_of(nodes))
        for name, text in amounts.items():
            with suppress(BadInput):
                yield from _wrong_amount(group, name, text, min(_offered(node, name) for node in nodes))


def _wrong_amount(group: SeenGroup, name: str, text: str, least: int) -> Iterator[Found]:
    tagged, is_known = parse_quantity(name, text), name in RESOURCE_NAMES
    real = Resources.among({name: least}).quantities().get(name, "0") if is_known else str(least)
    fault = Fault(
        f"tags {name} as {text}, but a node of it offers {real}", f"set {keys.RESOURCE_TAG_PREFIX}{name} to {real}"
    )
    if tagged > least:
        is_near = name in ("cpu", "memory", "ephemeral-storage") and tagged <= least * _FAR
        # Some add-ons give a resource only to the nodes that need it.
        yield Found(group.subject, fault, mild=is_near or not (is_known or least))
    elif name in ("cpu", "memory", keys.GPU) and tagged * _FAR < least:
        yield Found(group.subject, fault, mild=True)


def _offered(node: Node, name: str) -> int:
    return node.allocatable[RESOURCE_NAMES.index(name)] if name in RESOURCE_NAMES else dict(node.extras).get(name, 0)


def template_tags_incomplete(group: SeenGroup, evidence: Evidence) -> Iterator[Fault]:
    if not evidence.is_autoscaled(group) or not (nodes := _telling_nodes(group, evidence)):
        return
    labels, taints = (group.settings.tags_under(prefix) for prefix in template_tags.PREFIXES.values())
    real_labels = labels_of(nodes)
    yield from template_tags.only_tagged("label", labels, real_labels)
    lasting = {key: text for key, text in template_tags.readable_taints(taints).items() if not _passes(key)}
    yield from template_tags.only_tagged("taint", lasting, _taints_of(nodes))
    # The autoscaler copies a node while there is one, and asks EKS about a managed group.
    if not group.settings.min_size and not group.is_managed:
        everywhere = [key for key in evidence.selected_labels if all(key in node.labels for node in nodes)]
        alike = {key: real_labels[key] for key in everywhere if len(real_labels[key]) == 1}
        yield from template_tags.untagged("label", labels, alike)
        hard = (each for each in lasting_taints(nodes) if each.effect != "PreferNoSchedule")
        yield from template_tags.untagged("taint", taints, {each.key: {f"{each.value}:{each.effect}"} for each in hard})


def lasting_taints(nodes: Sequence[Node]) -> set[Taint]:
    """Those that all of them have, and that are not of the moment."""
    shared = set.intersection(*(set(node.taints) for node in nodes)) if nodes else set()
    return {each for each in shared if not _passes(each.key)}


def _passes(taint: str) -> bool:
    return taint.startswith(keys.PASSING_TAINTS) or taint.endswith("not-ready")


def _taints_of(nodes: Sequence[Node]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for taint in (each for node in nodes for each in node.taints):
        found.setdefault(taint.key, set()).add(f"{taint.value}:{taint.effect}")
    return found


def _telling_nodes(group: SeenGroup, evidence: Evidence) -> list[Node]:
    """Those that show what the group's next node will be."""
    evidence.need(Topic.NODES)
    outdated = {each.id for each in group.model.members if group.model.has_outgrown(each)}
    settled = (node for node in group.nodes if node.ready and evidence.now - node.created_at > _SETTLED_SECONDS)
    return [node for node in settled if node.instance_id not in outdated]


CHECKS = (
    Check(template_tags.TEMPLATE_TAGS_WRONG, of_groups(template_tags_wrong)),
    Check(template_tags.TEMPLATE_TAGS_INCOMPLETE, of_groups(template_tags_incomplete)),
)
