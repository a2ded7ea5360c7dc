"""Lookups that may find nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pulumi

from eks_spot.model.errors import BadInput, Unavailable


def aws_provider_of(resource: pulumi.Resource) -> pulumi.ProviderResource | None:
    """None for the default one. Pulumi asks by the type of any resource in the package."""
    return resource.get_provider("aws:index:Provider")


@contextmanager
def lookup_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Pulumi has no narrower type for a failed invoke
        raise Unavailable(" ".join(str(error).split())) from error


@contextmanager
def blame_argument(subject: str, remedy: str) -> Iterator[None]:
    """For a lookup that fails when an argument is wrong. The message is "SUBJECT AWS says: WHY; REMEDY"."""
    try:
        with lookup_errors():
            yield
    except Unavailable as error:
        raise BadInput(f"{subject} AWS says: {error}; {remedy}") from error


def refusal_of(look_up: Callable[..., object], parent: pulumi.Resource, **arguments: str) -> str:
    """Why it fails, or nothing if it succeeds."""
    try:
        with lookup_errors():
            look_up(**arguments, opts=pulumi.InvokeOptions(parent=parent))
    except Unavailable as error:
        return str(error)
    return ""
