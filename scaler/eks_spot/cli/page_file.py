"""The files that commands write, such as the one that --html names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from eks_spot.model.errors import BadInput


def check_writable(path: Path | None, option: str = "--html") -> None:
    """Before the long run. It leaves the file as it was, in case that run fails."""
    if path is None:
        return
    try:
        existed = path.exists()
        path.open("a").close()
        if not existed:
            path.resolve().unlink()
    except OSError as error:
        raise refused(option, path, error) from error


@contextmanager
def page_afterwards(path: Path | None, page: Callable[[], str]) -> Iterator[None]:
    """The block's output does not wait for the page, and a reader that stops early, like `head`, still gets one."""
    try:
        yield
    finally:
        if path:
            typer.echo(write_page(path, page()), err=True)


def write_page(path: Path, page: str) -> str:
    """Returns where to find it."""
    try:
        # A file's name may hold bytes that are not text.
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise refused("--html", path, error) from error
    return f"The page is {typer.format_filename(path.absolute())}"


def refused(option: str, path: Path, error: OSError) -> BadInput:
    return BadInput(f"{option} is {str(path)!r}: {error.strerror}; name a file in a folder that you can write to")
