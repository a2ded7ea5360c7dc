"""Mistakes in a group's template tags, which are held against what its nodes get."""

from collections.abc import Iterator, Mapping, Set
from typing import Literal

from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.resources import parse_quantity
from eks_spot.model.selectors import EFFECTS, Taint
from eks_spot.rules.mistake import Fault, Mistake

TEMPLATE_TAGS_WRONG = Mistake(
    "template-tags-wrong",
    "A template tag that cannot be read, or that the nodes contradict",
    "The autoscaler grows an empty group by its tags, and gets a node that the pod cannot use.",
    broken=True,
)
TEMPLATE_TAGS_INCOMPLETE = Mistake(
    "template-tags-incomplete",
    "A label or taint that only the tags or only the nodes have",
    "Tags are all that the autoscaler knows of an empty group, and they do not reach the node.",
)

Kind = Literal["label", "taint"]
Real = Mapping[str, Set[str]]
"""The values that nodes have for each key. A taint's is VALUE:EFFECT, as in a tag."""

PREFIXES: Mapping[Kind, str] = {"label": keys.LABEL_TAG_PREFIX, "taint": keys.TAINT_TAG_PREFIX}
_AUTOMATIC = (keys.HOSTNAME_LABEL, *keys.OLDER_LABELS, *keys.OLDER_LABELS.values())


def is_automatic(label: str) -> bool:
    """Every node gets it, whatever its user data says."""
    return label in _AUTOMATIC or label.startswith("topology.")


def readable_taints(tagged: Mapping[str, str]) -> dict[str, str]:
    return {key: text for key, text in tagged.items() if Taint.parse(key, text)}


def unreadable(taints: Mapping[str, str], amounts: Mapping[str, str]) -> Iterator[Fault]:
    for key in sorted(taints.keys() - readable_taints(taints).keys()):
        yield Fault(
            f"tags the taint {key} as {taints[key]!r}, which the autoscaler drops",
            f"write VALUE:EFFECT, where EFFECT is {listed(EFFECTS, 'or')}",
        )
    for name, amount in amounts.items():
        try:
            parse_quantity(name, amount)
        except BadInput as error:
            yield Fault.of("has a resource tag that the autoscaler drops", error)


def contradicted(kind: Kind, tagged: Mapping[str, str], real: Real) -> Iterator[Fault]:
    for key in sorted(key for key in tagged if key in real and tagged[key] not in real[key]):
        yield Fault(
            f"tags the {kind} {key} as {tagged[key]!r}, but its nodes get {min(real[key])!r}", "make them agree"
        )


def untagged(kind: Kind, tagged: Mapping[str, str], real: Real) -> Iterator[Fault]:
    if lacking := [key for key in sorted(real.keys() - tagged.keys()) if not is_automatic(key)]:
        tags = listed(f"{PREFIXES[kind]}{key}={min(real[key])}" for key in lacking)
        yield Fault(f"gives its nodes the {kind} {listed(lacking)} with no tag to say so", f"add {tags}")


def only_tagged(kind: Kind, tagged: Mapping[str, str], real: Real) -> Iterator[Fault]:
    if promised := [key for key in sorted(tagged.keys() - real.keys()) if not is_automatic(key)]:
        yield Fault(
            f"tags the {kind} {listed(promised)}, which it does not set on its nodes",
            "have the kubelet set it, or drop the tag",
        )
