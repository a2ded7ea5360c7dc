"""The fields of a price, in either form of file. Each function takes the name that the field has there."""

import re
import sys

from eks_spot.model.errors import BadInput

_NUMBER = re.compile(r"(?:US\$|USD|\$)?\s*((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d\d?)?)\s*(?:USD|\$)?", re.IGNORECASE)
_LEAST, _MOST = 1e-6, 100_000


def instance_type(field: str, text: str) -> str:
    if not re.fullmatch(r"[a-z0-9.-]{1,63}", name := text.strip().lower()):
        raise BadInput(f"{field} is {text!r}; write a name such as m6i.xlarge")
    return sys.intern(name)


def zone(field: str, text: str) -> str:
    if not re.fullmatch(r"[a-z0-9-]{1,63}", name := text.strip().lower()):
        raise BadInput(f"{field} is {text!r}; a spot price needs one, such as us-east-1a")
    return sys.intern(name)


def price(field: str, text: str) -> float:
    found = _NUMBER.fullmatch(text.strip())
    # No instance costs a thousand dollars an hour, so a comma can only be a decimal mark.
    if not found or not _LEAST <= (number := float(found[1].replace(",", "."))) < _MOST:
        raise BadInput(f"{field} is {text!r}; write dollars an hour, above 0 and below {_MOST}, such as 0.0731")
    return number
