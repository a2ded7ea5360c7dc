"""Working with arguments that may be Outputs, without making Outputs of those that are not."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any, TypeVar

import pulumi

from eks_spot.model.errors import BadInput

Result = TypeVar("Result")


def derive(function: Callable[..., Result], *arguments: Any) -> Result | pulumi.Output[Result]:
    """Calls it now if every argument is plain, so that a bad one fails before any resource is registered."""
    if not holds_output(arguments):
        return function(*arguments)

    def call(known: list[_Sealed]) -> Result:
        try:
            return function(*(each.value for each in known))
        except BadInput as error:
            # Pulumi would wrap a ValueError once for each resource that waits for this value.
            raise pulumi.RunError(str(error)) from error

    return pulumi.Output.all(*map(_sealed, arguments)).apply(call)


def holds_output(value: object) -> bool:
    if isinstance(value, Mapping):
        return any(map(holds_output, value.values()))
    if isinstance(value, list | tuple):
        return any(map(holds_output, value))
    return isinstance(value, pulumi.Output) or isawaitable(value)


@dataclass(frozen=True, slots=True)
class _Sealed:
    """Pulumi hands back each tuple and dict that it has waited for as a plain one, but leaves this unopened."""

    value: Any


def _sealed(value: Any) -> Any:
    """A _Sealed, or an Output of one, in which all that the value waits for is known."""
    if not holds_output(value):
        return _Sealed(value)
    if isinstance(value, Mapping):
        return derive(lambda *items: _Sealed(dict(items)), *value.items())
    if isinstance(value, list | tuple):
        rebuilt = getattr(value, "_make", type(value))
        return derive(lambda *items: _Sealed(rebuilt(items)), *value)
    return (value if isinstance(value, pulumi.Output) else pulumi.Output.from_input(value)).apply(_sealed)
