"""IAM's evaluation of policies within one account. Whatever it does not implement raises NotImplementedError."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

_ELEMENTS = {"Sid", "Effect", "Principal", "Action", "NotAction", "Resource", "NotResource", "Condition"}


class Decision(Enum):
    ALLOWED = auto()
    NOT_ALLOWED = auto()
    DENIED = auto()
    """By a statement, which no other can override."""


class Attempt(NamedTuple):
    principal: tuple[str, str]
    """As a Principal element would name it, such as ("Service", "events.amazonaws.com")."""
    action: str
    resource: str = "*"
    context: Mapping = {}
    """Condition keys and their values. One that ends in a slash has a family of them, such as a resource's tags."""


def decide(documents, attempt):
    """The caller's policies and the resource's own count alike. A trust policy is a role's own."""
    effects = {each["Effect"] for document in documents for each in _statements(document) if _applies(each, attempt)}
    if "Deny" in effects:
        return Decision.DENIED
    return Decision.ALLOWED if effects else Decision.NOT_ALLOWED


def _statements(document):
    if unknown := document.keys() - {"Version", "Id", "Statement"}:
        raise NotImplementedError(f"the policy elements {sorted(unknown)}")
    for statement in _listed(document.get("Statement", [])):
        if unknown := statement.keys() - _ELEMENTS:
            raise NotImplementedError(f"the policy elements {sorted(unknown)}")
        if statement["Effect"] not in ("Allow", "Deny"):
            raise NotImplementedError(f"the effect {statement['Effect']}")
        if "${" in str(statement):
            raise NotImplementedError(f"the policy variable in {statement}")
        yield statement


def _applies(statement, attempt):
    return (
        _covers(statement, "Action", lambda pattern: _like(pattern.lower(), attempt.action.lower()))
        and _covers(statement, "Resource", lambda pattern: _arn_like(pattern, attempt.resource))
        and _names(statement.get("Principal", "*"), *attempt.principal)
        and all(
            _holds(operator, _listed(wanted), _values_of(key, attempt.context))
            for operator, tests in statement.get("Condition", {}).items()
            for key, wanted in tests.items()
        )
    )


def _covers(statement, element, matches):
    if element in statement:
        return any(map(matches, _listed(statement[element])))
    return not any(map(matches, _listed(statement.get(f"Not{element}", []))))


def _names(principals, kind, name):
    if principals == "*" or "*" in _listed(principals.get("AWS", [])):
        return True
    return name in _listed(principals.get(kind, []))


def _values_of(key, context):
    """Keys ignore case, even where they end in a tag's key."""
    key = key.lower()
    for known, value in context.items():
        if known.endswith("/") and key.startswith(known.lower()):
            return [each for name, each in value.items() if (known + name).lower() == key]
        if known.lower() == key:
            return [] if value is None else [value]
    # Taking it for absent would pass off a gap in the lab as IAM's answer.
    raise NotImplementedError(f"the condition key {key}; the lab knows {sorted(context)}")


def _holds(operator, wanted, found):
    wanted = [str(each).lower() if isinstance(each, bool) else each for each in wanted]
    if operator == "Null":
        return ("false" if found else "true") in wanted
    plain = operator.removesuffix("IfExists")
    if not (matches := _OPERATORS.get(plain.replace("Not", ""))):
        raise NotImplementedError(f"the condition operator {operator}")
    if not found and plain != operator:
        return True
    return any(matches(pattern, value) for pattern in wanted for value in found) != ("Not" in plain)


def _like(pattern, text):
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), text, re.DOTALL))


def _arn_like(pattern, arn):
    """Each of an ARN's six parts is matched alone, but a star that ends the pattern takes in the rest."""
    patterns = pattern.split(":", 5)
    parts = arn.split(":", len(patterns) - 1 if pattern.endswith("*") else 5)
    return len(patterns) == len(parts) and all(map(_like, patterns, parts))


def _listed(value):
    return value if isinstance(value, list) else [value]


_OPERATORS = {
    "StringEquals": str.__eq__,
    "StringLike": _like,
    "ArnEquals": _arn_like,
    "ArnLike": _arn_like,
    "Bool": str.__eq__,
}
