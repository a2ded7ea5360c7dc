"""Warnings are lines on stderr, and are also listed in a command's JSON."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import typer

WARNING_LEAD = "eks-spot: warning: "


def warn(text: str) -> None:
    typer.echo(WARNING_LEAD + text, err=True)


class _Noting(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.noted: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.noted:
            self.noted.append(text)
            warn(text)


@contextmanager
def noted_warnings() -> Iterator[list[str]]:
    """The list fills with what is logged in the block."""
    handler, log = _Noting(), logging.getLogger("eks_spot")
    log.addHandler(handler)
    try:
        yield handler.noted
    finally:
        log.removeHandler(handler)
