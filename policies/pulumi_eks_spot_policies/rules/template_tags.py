"""Rules that hold a group's template tags against its user data."""

from collections.abc import Iterator

from eks_spot.model import keys
from eks_spot.rules import template_tags
from eks_spot.rules.mistake import Fault
from pulumi_eks_spot_policies.reading.groups import Group, read_group
from pulumi_eks_spot_policies.resources import Stack
from pulumi_eks_spot_policies.rule import Rule


def template_tags_wrong(group: Group, stack: Stack) -> Iterator[Fault]:
    labels, taints = group.tags_under(keys.LABEL_TAG_PREFIX), group.tags_under(keys.TAINT_TAG_PREFIX)
    yield from template_tags.unreadable(taints, group.tags_under(keys.RESOURCE_TAG_PREFIX))
    readable = template_tags.readable_taints(taints)
    if (labels or readable) and (kubelet := group.kubelet(stack)):
        yield from template_tags.contradicted("label", labels, kubelet.labels)
        yield from template_tags.contradicted("taint", readable, kubelet.taints)


def template_tags_incomplete(group: Group, stack: Stack) -> Iterator[Fault]:
    if group.is_managed:
        # The autoscaler asks EKS for such a group's labels and taints.
        if any("/node-template/" in key for key in group.inputs["tags"].entries()):
            yield Fault(
                "has template tags that never reach its Auto Scaling group", "declare them as aws.autoscaling.Tag"
            )
        return
    if not group.can_grow or not (kubelet := group.kubelet(stack)):
        return
    for kind, prefix in template_tags.PREFIXES.items():
        tagged, real = group.tags_under(prefix), kubelet.labels if kind == "label" else kubelet.taints
        yield from template_tags.untagged(kind, tagged, real)
        if kubelet.is_complete:
            yield from template_tags.only_tagged(kind, tagged, real)


RULES = (
    Rule(
        template_tags.TEMPLATE_TAGS_WRONG,
        read=read_group,
        check=template_tags_wrong,
        needs_stack=True,
    ),
    Rule(
        template_tags.TEMPLATE_TAGS_INCOMPLETE,
        read=read_group,
        check=template_tags_incomplete,
        needs_stack=True,
    ),
)
