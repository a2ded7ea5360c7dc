"""The documents in a JSON or YAML file. Either may hold several, one after another."""

import re
from pathlib import Path

import msgspec

from eks_spot.files import limits
from eks_spot.files.text import read_bytes
from eks_spot.files.yaml_documents import yaml_as_json
from eks_spot.model.errors import BadInput

_UNDECODED = msgspec.json.Decoder(msgspec.Raw)


def read_document(path: Path, most_mib: int = limits.OTHER_MIB) -> object:
    """Of a file that is to hold one."""
    first, *rest = read_documents(path, most_mib) or [None]
    if any(each != first for each in rest):
        raise BadInput(f"holds {1 + len(rest)} documents that differ; keep one")
    return first


def read_pages(path: Path, key: str, name: str) -> dict[str, list[object]]:
    """An AWS reply as one, though it was saved page by page, or as its bare list. Of items of one name, the last."""
    items: dict[object, object] = {}
    for page in read_documents(path):
        found = page.get(key) if isinstance(page, dict) else page
        if not isinstance(found, list) or not all(isinstance(each, dict) and name in each for each in found):
            raise BadInput(f"holds something other than {key}, each with its {name}; save what the AWS CLI prints")
        items.update((str(each[name]), each) for each in found)
    return {key: list(items.values())}


def read_documents(path: Path, most_mib: int = limits.OTHER_MIB) -> list[object]:
    return [document for document in map(parse_json, read_json(path, most_mib)) if document is not None]


def read_json(path: Path, most_mib: int) -> list[msgspec.Raw]:
    """Each document as JSON that is yet to be decoded, which takes a fraction of the memory of dicts."""
    is_yaml = path.name.lower().removesuffix(".gz").endswith((".yaml", ".yml"))
    return (yaml_as_json if is_yaml else json_documents)(read_bytes(path, most_mib))


def json_documents(content: bytes) -> list[msgspec.Raw]:
    try:
        return _UNDECODED.decode_lines(content)  # a document may span lines
    except msgspec.DecodeError as error:
        found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(error))
        cause, place = (found[1], int(found[2])) if found else ("it ends too soon", len(content))
        line, column = 1 + content.count(b"\n", 0, place), place - content.rfind(b"\n", 0, place)
        near = f", near {content[place : place + 20].decode(errors='ignore')!r}" if found else ""
        raise BadInput(f"is not valid JSON ({cause} at line {line}, column {column}{near}); mend it there") from error


def parse_json(content: bytes | msgspec.Raw) -> object:
    return _without_nulls(msgspec.json.decode(content), 0)


def _without_nulls(value: object, level: int) -> object:
    """To Kubernetes, a null field is an absent one."""
    if level > limits.LEVELS:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _without_nulls(item, level + 1) for key, item in value.items() if item is not None}
    return [_without_nulls(item, level + 1) for item in value] if isinstance(value, list) else value
