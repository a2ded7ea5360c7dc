"""Working with arguments that may be Outputs, without making Outputs of those that are not."""

from collections.abc import Callable, Mapping
from inspect import isawaitable
from typing import Any, TypeVar

import pulumi

from eks_spot.model.errors import BadInput

Result = TypeVar("Result")


def derive(function: Callable[..., Result], *arguments: Any) -> Result | pulumi.Output[Result]:
    """Calls it now if every argument is plain, so that a bad one fails before any resource is registered."""
    waiting = {index: argument for index, argument in enumerate(arguments) if holds_output(argument)}
    if not waiting:
        return function(*arguments)

    def call(known: list[Any]) -> Result:
        resolved = dict(zip(waiting, known, strict=True))
        try:
            return function(*(resolved.get(index, argument) for index, argument in enumerate(arguments)))
        except BadInput as error:
            # Pulumi would wrap a ValueError once for each resource that waits for this value.
            raise pulumi.RunError(str(error)) from error

    return pulumi.Output.all(*waiting.values()).apply(call)


def holds_output(value: object) -> bool:
    if isinstance(value, Mapping):
        return any(map(holds_output, value.values()))
    if isinstance(value, list | tuple):
        return any(map(holds_output, value))
    return isinstance(value, pulumi.Output) or isawaitable(value)
