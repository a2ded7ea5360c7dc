"""Reading the files that users give."""

import codecs
import gzip
import json
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import yaml

from eks_spot.model.errors import BadInput
from eks_spot.model.resources import MIB

_PIECE_BYTES = 2**20


@contextmanager
def reading(place: Path | str) -> Iterator[None]:
    """Names the place in any error that its content causes."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise BadInput(f"{place}: is not UTF-8 text; save it as UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{place}: {getattr(error, 'strerror', None) or error}") from error
    except json.JSONDecodeError as error:
        raise BadInput(f"{place}: is not valid JSON ({error})") from error
    except (ValueError, msgspec.ValidationError, yaml.YAMLError) as error:
        raise BadInput(f"{place}: {' '.join(str(error).split())}") from error


def read_bytes(path: Path, most_mib: float = math.inf) -> bytearray:
    # In pieces, since unpacking it at one go holds it twice.
    content = bytearray()
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            content += piece
            if len(content) > most_mib * MIB:
                raise BadInput(f"holds more than {most_mib:g} MiB, which is the limit; give a part of it")
    if not content or content.isspace():
        raise BadInput("is empty")
    return content


def read_json(path: Path) -> bytearray:
    """Its text in UTF-8, which is all that msgspec reads. PowerShell saves UTF-16."""
    content = read_bytes(path)
    if (encoding := json.detect_encoding(content)) == "utf-8":
        return content
    decoder, length, recoded = codecs.getincrementaldecoder(encoding)(), len(content), bytearray()
    for start in range(0, length, _PIECE_BYTES):
        recoded += decoder.decode(content[:_PIECE_BYTES], final=start + _PIECE_BYTES >= length).encode()
        del content[:_PIECE_BYTES]
    return recoded


def parse_json(content: bytes | bytearray) -> object:
    return _without_nulls(json.loads(content))


def read_documents(path: Path) -> list[object]:
    """A JSON file's one document, or all those of a YAML file."""
    if ".json" in path.suffixes:
        documents = [json.loads(read_bytes(path))]
    else:
        documents = list(yaml.load_all(bytes(read_bytes(path)), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    return [_without_nulls(document) for document in documents if document is not None]


def _without_nulls(value: object) -> object:
    """To Kubernetes, a null field is an absent one."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def parse_time(field: str, text: str) -> float:
    """A time without a zone is UTC."""
    try:
        moment = datetime.fromisoformat(text.strip().upper().removesuffix(" UTC"))
    except ValueError:
        raise BadInput(f"{field} is {text!r}; write it as in 2024-02-02T00:00:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def time_text(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
