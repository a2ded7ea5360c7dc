"""A stack's resources as the rules see them. Nothing here knows of CrossGuard."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from eks_spot.rules.mistake import NotChecked

Read = TypeVar("Read")

UNKNOWN = object()
"""Stands for a value that only the update will settle."""


@dataclass(frozen=True, slots=True)
class Value:
    """A place in a resource's properties. Going further in never fails; reading an unknown raises NotChecked.

    A value of the wrong type reads as absent, since the provider refuses it with a better message.
    """

    raw: Any = None
    path: str = ""

    def __getitem__(self, key: str) -> "Value":
        inner = self.raw.get(key) if isinstance(self.raw, Mapping) else None
        return self if self.raw is UNKNOWN else Value(inner, f"{self.path}.{key}".lstrip("."))

    @property
    def is_known(self) -> bool:
        return self.raw is not UNKNOWN

    @property
    def is_given(self) -> bool:
        return self._known() not in (None, "", [], {})

    def text(self, default: str = "") -> str:
        known = self._known()
        if isinstance(known, bool | int | float):
            return str(known).lower().removesuffix(".0")
        return known if isinstance(known, str) and known else default

    def count(self) -> int | None:
        text = self.text()
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else None

    def number(self) -> float | None:
        return known if isinstance(known := self._known(), int | float) else None

    def each(self) -> list["Value"]:
        items = known if isinstance(known := self._known(), list) else []
        return [Value(item, f"{self.path}[{index}]") for index, item in enumerate(items)]

    def texts(self) -> list[str]:
        return [item.text() for item in self.each()]

    def entries(self) -> dict[str, "Value"]:
        return {key: self[key] for key in known} if isinstance(known := self._known(), Mapping) else {}

    def text_entries(self) -> dict[str, str]:
        return {key: value.text() for key, value in self.entries().items()}

    def _known(self) -> Any:
        if self.raw is UNKNOWN:
            raise NotChecked(f"{self.path or 'the whole resource'} is not known until the update")
        return self.raw


@dataclass(frozen=True, eq=False, kw_only=True)
class Resource:
    type: str
    name: str
    urn: str
    inputs: Value
    outputs: Value = field(default_factory=Value)
    ignore_changes: Sequence[str] = ()
    provider_urn: str = ""
    provider_inputs: Value = field(default_factory=Value)
    depends_on: Sequence[str] = ()
    """Those whose outputs are among its inputs."""
    attached_tags: Sequence[Value] = ()
    """Those that resources of their own give to its Auto Scaling group."""

    @property
    def kind(self) -> str:
        """Such as Deployment, for a Kubernetes object."""
        return self.type.rpartition(":")[2] if self.type.startswith("kubernetes:") else ""

    def setting(self, key: str) -> Value:
        """What the program gives, or else what the provider has settled on."""
        given = self.inputs[key]
        return given if given.raw is not None else self.outputs[key]

    def ignores(self, path: str) -> bool:
        return any(each == "*" or path == each or path.startswith(f"{each}.") for each in self.ignore_changes)


class Stack:
    def __init__(self, resources: Sequence[Resource]) -> None:
        self.resources = resources
        self._readings: dict[object, Any] = {}

    def all(self, read: Callable[[Resource], Read | None]) -> list[Read]:
        """What a reader makes of each resource that it recognises."""
        return self._kept(read, lambda: [found for each in self.resources if (found := read(each)) is not None])

    def once(self, work_out: Callable[["Stack"], Read]) -> Read:
        return self._kept(work_out, lambda: work_out(self))

    def of_type(self, *types: str) -> list[Resource]:
        return self._kept(types, lambda: [resource for resource in self.resources if resource.type in types])

    def _kept(self, key: object, work_out: Callable[[], Read]) -> Read:
        """A rule asks the same of the stack for each of its subjects."""
        if key not in self._readings:
            self._readings[key] = work_out()
        kept: Read = self._readings[key]
        return kept


def any_of(items: Sequence[Read], holds: Callable[[Read], object]) -> bool:
    """Like any(), but one that cannot be checked only matters if no other settles it."""
    doubt = None
    for item in items:
        try:
            if holds(item):
                return True
        except NotChecked as reason:
            doubt = reason
    if doubt:
        raise doubt
    return False
