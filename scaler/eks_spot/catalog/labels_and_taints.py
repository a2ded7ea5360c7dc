"""The labels and taints that users may give a pool's nodes."""

import re
from collections.abc import Mapping

from eks_spot.catalog.group_tags import LONGEST_TAG_KEY
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.names import check_label
from eks_spot.model.selectors import EFFECTS, Taint

_RESERVED = re.compile(r"(.*\.)?(kubernetes|k8s)\.io/.*")
_OPEN_TO_KUBELETS = re.compile(r"(.*\.)?(node|kubelet)\.kubernetes\.io/.*")
_OURS = (
    keys.POOL_LABEL,
    keys.MARKET_LABEL,
    keys.SYSTEM_LABEL,
    keys.INSTANCE_TYPE_LABEL,
    keys.EBS_ZONE_LABEL,
    keys.ACCELERATOR_LABEL,
)
_LONGEST_KEY = LONGEST_TAG_KEY - len(keys.LABEL_TAG_PREFIX)


def checked_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """A label that the kubelet dislikes stops it, and the node never joins."""
    for key, value in _entries("labels", labels):
        _check_key_and_value("labels", key, value)
        if key in _OURS:
            raise BadInput(f"labels has the key {key!r}, which is set on each node already; leave it out")
        if _RESERVED.fullmatch(key) and not _OPEN_TO_KUBELETS.fullmatch(key):
            raise BadInput(f"labels has the key {key!r}, which a kubelet may not be given; use a prefix of your own")
    return dict(labels)


def checked_taints(taints: Mapping[str, str]) -> tuple[Taint, ...]:
    result = []
    for key, text in _entries("taints", taints):
        taint = Taint.parse(key, f":{text}" if text in EFFECTS else str(text))
        if taint is None:
            raise BadInput(f"taints[{key!r}] is {text!r}; write VALUE:EFFECT, where EFFECT is {listed(EFFECTS, 'or')}")
        _check_key_and_value("taints", key, taint.value)
        result.append(taint)
    return tuple(result)


def _entries(field: str, entries: object) -> list[tuple[str, str]]:
    if not isinstance(entries, Mapping):
        raise BadInput(f"{field} is {entries!r}; give a dict")
    return sorted(entries.items(), key=lambda entry: str(entry[0]))


def _check_key_and_value(field: str, key: str, value: object) -> None:
    check_label(field, key, value)
    if len(key) > _LONGEST_KEY:
        raise BadInput(f"{field} has the key {key!r}; use up to {_LONGEST_KEY} characters, so that it fits in a tag")
