"""Placement, and how it joins what a pod already asks for.

Its target may be a dict with Kubernetes' keys or with Python's, or an Args object, and may hold Outputs.
"""

import copy
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pulumi

from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from pulumi_eks_spot.inputs import derive, holds_output

Target = TypeVar("Target")

_OF_USERS_KEYS = ("labels", "annotations", "nodeSelector")


class VolumeZoneWarning(UserWarning):
    """Pods that must share a zone have volumes, and nothing says which zone."""


@dataclass(frozen=True)
class Placement:
    """Parts of a pod, as plain dicts with Kubernetes' keys."""

    spec: dict[str, Any] = field(default_factory=dict)
    """For the pod's spec."""
    labels: Any = field(default_factory=dict)
    """Those by which its rules find the pod's fellows."""
    annotations: dict[str, Any] = field(default_factory=dict)
    """For the pod's metadata."""
    _shares_a_zone: bool = False

    def __or__(self, other: "Placement") -> "Placement":
        if not isinstance(other, Placement):
            return NotImplemented
        return Placement(
            _merged("spec", self.spec, other.spec),
            _merged("labels", self.labels, other.labels),
            _merged("annotations", self.annotations, other.annotations),
            self._shares_a_zone or other._shares_a_zone,
        )

    def apply(self, target: Target) -> Target:
        """A copy of a pod spec, a pod template, or a workload or its spec, that also follows these rules."""
        result: Target = self._applied(target)
        return result

    def _applied(self, target: Any) -> Any:
        if isinstance(target, pulumi.Output):
            return target.apply(self._applied)
        if _get(target, "containers") is not None:
            if self.annotations:
                raise BadInput("do_not_disrupt was applied to a pod spec, which has no annotations; give the template")
            return self._on_spec(target)
        for key in ("template", "jobTemplate"):
            if (inner := _get(target, key)) is not None:
                return _with(target, key, self._applied(inner))
        if (spec := _get(target, "spec")) is None:
            raise BadInput(f"a placement was applied to {target!r:.200}; give a pod spec, a pod template or a workload")
        if isinstance(spec, pulumi.Output):
            return spec.apply(lambda known: self._applied(_with(target, "spec", known)))
        if _get(spec, "containers") is None:
            return _with(target, "spec", self._applied(spec))
        marks = {name: value for name, value in [("labels", self.labels), ("annotations", self.annotations)] if value}
        return _merged("template", _with(target, "spec", self._on_spec(spec)), {"metadata": marks} if marks else {})

    def _on_spec(self, spec: Any) -> Any:
        merged = _merged("spec", spec, self.spec)
        selector = _get(merged, "nodeSelector") or {}
        if (
            self._shares_a_zone
            and isinstance(selector, Mapping)
            and keys.ZONE_LABEL not in selector
            and _has_claims(spec)
        ):
            warnings.warn(
                "same_zone_different_nodes is applied to pods with persistent volumes, and has no zone. A volume stays "
                "in its zone, so after a node is lost its pod may never rejoin the others. Give zone=.",
                VolumeZoneWarning,
                stacklevel=2,
            )
        return merged


def _merged(name: str, present: Any, added: Any) -> Any:
    """Everything that either asks for."""
    if present is None:
        return _copied(added)
    if isinstance(present, pulumi.Output) or isinstance(added, pulumi.Output):
        return pulumi.Output.all(present, added).apply(lambda known: _merged(name, *known))
    if name in _OF_USERS_KEYS:
        shared = {key: derive(_agreed, name, key, present[key], added[key]) for key in added if key in present}
        return {**present, **added, **shared}
    if name == "nodeSelectorTerms":
        # A node needs to match only one term, so appending would loosen the rule that was there.
        narrowed = [[_merged("term", term, extra) for extra in added] for term in present]
        kept = ([term] if term in each else each for term, each in zip(present, narrowed, strict=True))
        return [term for each in kept for term in each] or _copied(added)
    if name == "topologySpreadConstraints":
        for spread in (each for each in added if each not in present):
            if any(
                all(_get(own, key) == spread[key] for key in ("topologyKey", "whenUnsatisfiable")) for own in present
            ):
                raise BadInput(f"the pod has a spread by {spread['topologyKey']} already, and may have one; drop one")
    if isinstance(added, list):
        return [*present, *(_copied(item) for item in added if item not in present)]
    for key, value in added.items():
        present = _with(present, key, _merged(key, _get(present, key), value))
    return present


def _agreed(name: str, key: str, present: object, added: object) -> object:
    if present != added:
        raise BadInput(f"{name}[{key!r}] is {present!r}, and a placement needs {added!r}; drop one of the two")
    return added


def _has_claims(spec: Any) -> bool:
    volumes = _known_items(spec, "volumes")
    mounts = [
        mount for container in _known_items(spec, "containers") for mount in _known_items(container, "volumeMounts")
    ]
    # A mount with no volume is one of a StatefulSet's claim templates.
    mounted, listed = ([_get(each, "name") for each in items] for items in (mounts, volumes))
    unlisted = not holds_output([mounted, listed]) and {*mounted} - {*listed}
    return bool(unlisted) or any(_get(volume, "persistentVolumeClaim") is not None for volume in volumes)


def _known_items(holder: Any, key: str) -> Sequence[Any]:
    items = _get(holder, key)
    return [item for item in items if not isinstance(item, pulumi.Output)] if isinstance(items, Sequence) else ()


def _get(holder: Any, key: str) -> Any:
    if isinstance(holder, Mapping):
        return holder.get(key, holder.get(_in_python(key)))
    return getattr(holder, _in_python(key), None)


def _with(holder: Any, key: str, value: Any) -> Any:
    if isinstance(holder, Mapping):
        return {**holder, _in_python(key) if _in_python(key) in holder else key: value}
    changed = copy.copy(holder)
    setattr(changed, _in_python(key), value)
    return changed


def _in_python(key: str) -> str:
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", key)


def _copied(value: Any) -> Any:
    """deepcopy would copy Outputs too."""
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value
