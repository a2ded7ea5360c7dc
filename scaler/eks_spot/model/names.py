"""Kubernetes' rules for names, and for the keys and values of labels."""

import hashlib
import re

from eks_spot.model.errors import BadInput

_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_KEY = re.compile(rf"({_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_WORD}", re.ASCII)
_VALUE = re.compile(f"({_WORD})?", re.ASCII)
_RULE = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


def short_hash(text: str) -> str:
    """Resources are named with it, so it must never change."""
    return hashlib.sha256(text.encode()).hexdigest()[:7]


def check_namespace(field: str, name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(_DNS_LABEL, name):
        raise BadInput(f"{field} is {name!r}; give a namespace's name, such as kube-system")
    return name


def check_label(field: str, key: object, value: object) -> None:
    if not isinstance(key, str) or not _KEY.fullmatch(key):
        raise BadInput(f"{field} has the key {key!r}; after any domain and slash, use {_RULE}")
    if not isinstance(value, str) or not _VALUE.fullmatch(value):
        raise BadInput(f"{field}[{key!r}] has the value {value!r}; use a string of {_RULE}")
