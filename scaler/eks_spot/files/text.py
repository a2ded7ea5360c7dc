"""A file's text, gzipped or not."""

import gzip
import io
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from eks_spot.files import limits
from eks_spot.model.errors import BadInput
from eks_spot.model.resources import MIB

_PIECE = 2**20
_LONGEST_MESSAGE = 600


@contextmanager
def reading(place: Path | str) -> Iterator[None]:
    """Names the place in any error that its content causes."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise _at(place, "is not UTF-8 text; save it as UTF-8, or end its name with .gz if it is gzipped") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _at(place, f"cannot be unpacked ({error}); copy it again, or take .gz off its name") from error
    except OSError as error:
        raise _at(place, error.strerror or str(error)) from error
    except RecursionError as error:
        raise _at(place, f"is nested more than {limits.LEVELS} levels deep, which is the limit") from error
    except MemoryError as error:
        raise _at(place, "needs more memory than there is; give a part of it") from error
    except msgspec.ValidationError as error:
        raise _at(place, f"{error}; mend it there") from error
    except ValueError as error:
        raise _at(place, str(error)) from error


def _at(place: Path | str, cause: str) -> BadInput:
    """One short line, whatever it quotes. The place comes first and the remedy last, so the middle gives way."""
    if len(message := f"{place}: {cause}") > _LONGEST_MESSAGE:
        message = f"{message[: _LONGEST_MESSAGE // 2]} ... {message[-_LONGEST_MESSAGE // 2 :]}"
    return BadInput("".join(each if each.isprintable() else repr(each)[1:-1] for each in message))


def read_text(path: Path, most_mib: int = limits.TABLE_MIB) -> str:
    return "".join(_pieces(path, most_mib))


def read_bytes(path: Path, most_mib: int = limits.TABLE_MIB) -> bytes:
    """Its text as UTF-8. As one string, a single emoji would make the whole of it four times as large."""
    content = io.BytesIO()
    content.writelines(piece.encode() for piece in _pieces(path, most_mib))
    return content.getvalue()


def _pieces(path: Path, most_mib: int) -> Iterator[str]:
    """Every line ends in \\n."""
    if path.is_file():  # a pipe can be read only once, and is measured on the way
        _check_file(path, most_mib)
    length, is_blank = 0, True
    with (gzip.open if _is_gzipped(path) else open)(path, "rt", encoding="utf-8-sig") as file:
        while piece := file.read(_PIECE):
            length, is_blank = length + len(piece), is_blank and piece.isspace()
            _check_size(length, most_mib)
            yield piece
    if is_blank:
        raise BadInput("is empty; save it again")


def _check_file(path: Path, most_mib: int) -> None:
    """Before any of it is held in memory."""
    _check_size(path.stat().st_size, most_mib)
    if _is_gzipped(path):
        with path.open("rb") as packed, gzip.open(packed) as file:
            while file.read(_PIECE):
                _check_size(file.tell(), most_mib)
                if file.tell() > max(limits.GZIP_ANY_RATIO_MIB * MIB, limits.GZIP_RATIO * packed.tell()):
                    raise BadInput(
                        f"unpacks to more than {limits.GZIP_RATIO} times its size, which is the limit; "
                        "if you trust it, give it unpacked"
                    )


def _check_size(size: int, most_mib: int) -> None:
    if size > most_mib * MIB:
        raise BadInput(f"holds more than {most_mib:,} MiB, which is the limit; give a part of it")


def write_text(path: Path, text: str) -> None:
    """A failure leaves the file as it was, and a reader never sees half of it."""
    content = gzip.compress(text.encode(), mtime=0) if _is_gzipped(path) else text.encode()
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(content)
        return
    path = path.resolve()
    draft = path.with_name(f".eks-spot-{secrets.token_hex(4)}")
    try:
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
