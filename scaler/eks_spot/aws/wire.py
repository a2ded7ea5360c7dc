"""What the structs for AWS's replies have in common."""

from msgspec import Struct


class Wire(Struct, rename="pascal"):
    pass


class Tag(Wire):
    key: str
    value: str = ""
