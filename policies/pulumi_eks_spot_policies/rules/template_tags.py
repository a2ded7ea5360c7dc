"""Rules that hold a group's template tags against its user data."""

from collections.abc import Iterator

from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.resources import parse_quantity
from eks_spot.model.selectors import EFFECTS, Taint
from pulumi_eks_spot_policies.reading.groups import Group, read_group
from pulumi_eks_spot_policies.reading.kubernetes import is_automatic
from pulumi_eks_spot_policies.resources import Stack
from pulumi_eks_spot_policies.rule import Rule


def template_tags_wrong(group: Group, stack: Stack) -> Iterator[str]:
    labels, taints = group.tags_under(keys.LABEL_TAG_PREFIX), group.tags_under(keys.TAINT_TAG_PREFIX)
    readable = {key: text for key, text in taints.items() if Taint.parse(key, text)}
    for key in sorted(taints.keys() - readable.keys()):
        yield (
            f"tags the taint {key} as {taints[key]!r}, which the autoscaler drops; "
            f"write VALUE:EFFECT, where EFFECT is {listed(EFFECTS, 'or')}"
        )
    for name, amount in group.tags_under(keys.RESOURCE_TAG_PREFIX).items():
        try:
            parse_quantity(name, amount)
        except BadInput as error:
            yield f"has a resource tag that the autoscaler drops: {error}"
    if (labels or readable) and (kubelet := group.kubelet(stack)):
        for kind, tagged, real in [("label", labels, kubelet.labels), ("taint", readable, kubelet.taints)]:
            for key in sorted(key for key in tagged if key in real and tagged[key] not in real[key]):
                yield f"tags the {kind} {key} as {tagged[key]!r}, but its nodes get {min(real[key])!r}; make them agree"


def template_tags_incomplete(group: Group, stack: Stack) -> Iterator[str]:
    if group.is_managed:
        # The autoscaler asks EKS for such a group's labels and taints.
        if any("/node-template/" in key for key in group.inputs["tags"].entries()):
            yield "has template tags that never reach its Auto Scaling group; declare them as aws.autoscaling.Tag"
        return
    if not group.can_grow or not (kubelet := group.kubelet(stack)):
        return
    for kind, prefix, real in [
        ("label", keys.LABEL_TAG_PREFIX, kubelet.labels),
        ("taint", keys.TAINT_TAG_PREFIX, kubelet.taints),
    ]:
        tagged = group.tags_under(prefix)
        if untagged := [key for key in sorted(real.keys() - tagged.keys()) if not is_automatic(key)]:
            tags = listed(f"{prefix}{key}={min(real[key])}" for key in untagged)
            yield f"gives its nodes the {kind} {listed(untagged)} with no tag to say so; add {tags}"
        promised = [key for key in sorted(tagged.keys() - real.keys()) if not is_automatic(key)]
        if promised and kubelet.is_complete:
            yield f"tags the {kind} {listed(promised)}, which its user data does not set; set it there, or drop the tag"


RULES = (
    Rule(
        id="template-tags-wrong",
        finds="A template tag that cannot be read, or that the user data contradicts",
        reason="The autoscaler grows an empty group by its tags, and gets a node that the pod cannot use.",
        read=read_group,
        check=template_tags_wrong,
        mandatory=True,
        needs_stack=True,
    ),
    Rule(
        id="template-tags-incomplete",
        finds="A label or taint in only one of the tags and the user data",
        reason="Tags are all that the autoscaler knows of an empty group, and they do not reach the node.",
        read=read_group,
        check=template_tags_incomplete,
        needs_stack=True,
    ),
)
