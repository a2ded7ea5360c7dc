"""Arguments that are ARNs."""

import re
from collections.abc import Mapping, Sequence

import pulumi

from eks_spot.model.errors import BadInput
from eks_spot.model.names import short_hash
from pulumi_eks_spot.arguments import one_or_many
from pulumi_eks_spot.inputs import derive, holds_output

Arns = Sequence[str] | Mapping[str, pulumi.Input[str]]

_KINDS = {
    "role": (r"iam::\d{12}:role", "a role's ARN, such as arn:aws:iam::123456789012:role/nodes"),
    "principal": (r"iam::\d{12}:(role|user)", "a role's or user's ARN, such as arn:aws:iam::123456789012:role/ops"),
    "policy": (r"iam::(aws|\d{12}):policy", "a policy's ARN, such as arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"),
    "key": (
        r"kms:[a-z\d-]+:\d{12}:key",
        "a key's ARN, and no alias, such as arn:aws:kms:us-east-1:123456789012:key/ID",
    ),
    "issuer": (r"iam::\d{12}:oidc-provider", "one such as arn:aws:iam::123456789012:oidc-provider/ISSUER"),
}


def checked_arn(field: str, arn: object, kind: str) -> str:
    pattern, wanted = _KINDS[kind]
    if not isinstance(arn, str) or not re.fullmatch(rf"arn:[a-z-]+:{pattern}/[^\s*]+", arn):
        raise BadInput(f"{field} is {arn!r}; give {wanted}")
    return arn


def named_arns(field: str, given: object, kind: str) -> dict[str, pulumi.Input[str]]:
    """By the name of each one's resource. Under a new name, the old resource would go last, and the grant with it."""
    if isinstance(given, Mapping):
        entries = list(given.items())
    elif holds_output(given):
        raise BadInput(f'{field} holds an Output, which cannot name a resource; give a dict, as in {{"name": arn}}')
    else:
        entries = [("", arn) for arn in one_or_many(given)]
    named: dict[str, pulumi.Input[str]] = {}
    for key, written in entries:
        arn = derive(checked_arn, f"one of {field}", written, kind)
        if isinstance(arn, str):
            key = f"{arn.rpartition('/')[2]}-{short_hash(arn)}"
        elif not isinstance(key, str) or not re.fullmatch(r"[\w+=,.@-]+", key):
            raise BadInput(f"{field} has the key {key!r}; use letters, digits and + = , . @ _ -")
        named[key] = arn
    return named
