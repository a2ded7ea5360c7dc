"""Lookups in AWS that may find nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pulumi

from eks_spot.model.errors import Unavailable


@contextmanager
def lookup_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Pulumi has no narrower type for a failed invoke
        raise Unavailable(" ".join(str(error).split())) from error


def refusal_of(look_up: Callable[..., object], parent: pulumi.Resource, **arguments: str) -> str:
    """Why it fails, or nothing if it succeeds."""
    try:
        with lookup_errors():
            look_up(**arguments, opts=pulumi.InvokeOptions(parent=parent))
    except Unavailable as error:
        return str(error)
    return ""
