"""The user data with which a node joins: ours, and whatever the pool adds."""

import base64
import re
import textwrap

from eks_spot.model.errors import BadInput
from pulumi_eks_spot.arguments import one_or_many
from pulumi_eks_spot.node_images import AmiFamily
from pulumi_eks_spot.node_kinds import NodeKind
from pulumi_eks_spot.user_data import al2023, bottlerocket
from pulumi_eks_spot.user_data.joining import Joining

__all__ = ["Joining", "check_user_data", "checked_texts", "encoded_user_data"]

_MOST_BYTES = 16_384
_LONGEST_JOINING = Joining("n" * 100, "e" * 100, "c" * 1600, "172.20.0.0/16")
_WRITERS = {AmiFamily.AL2023: al2023.user_data, AmiFamily.BOTTLEROCKET: bottlerocket.user_data}


def encoded_user_data(kind: NodeKind, joining: Joining) -> str:
    data = _WRITERS[kind.settings.ami_family](kind, joining).encode()
    if len(data) > _MOST_BYTES:
        raise BadInput(
            f"user_data comes to {len(data)} bytes with the node's own, and EC2 takes {_MOST_BYTES}; "
            "shorten it, or have it fetch the rest"
        )
    return base64.b64encode(data).decode()


def check_user_data(kind: NodeKind) -> None:
    """Now, and not a quarter of an hour later, when the cluster has its endpoint."""
    encoded_user_data(kind, _LONGEST_JOINING)


def checked_texts(given: object) -> tuple[str, ...]:
    """As a file from Windows or an indented string has them, a script's first line would not be found."""
    texts = one_or_many(given)
    if others := [type(text).__name__ for text in texts if not isinstance(text, str)]:
        raise BadInput(f"user_data holds a value of type {others[0]}; give text, or a list of texts")
    plain = (re.sub(r"\r\n?", "\n", text.removeprefix("\N{BYTE ORDER MARK}")).lstrip("\n") for text in texts)
    return tuple(textwrap.dedent(text).lstrip() if text[0].isspace() else text for text in plain if text.strip())
