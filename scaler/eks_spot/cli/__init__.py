"""The `eks-spot` command."""

import gc
import sys
from typing import Annotated

import typer

from eks_spot import __version__
from eks_spot.cli.demo import demo
from eks_spot.cli.explain import explain
from eks_spot.cli.pause import pause, resume
from eks_spot.cli.plan import plan
from eks_spot.cli.rank import rank
from eks_spot.cli.replay import replay
from eks_spot.cli.run import run
from eks_spot.cli.shapes import shapes
from eks_spot.model.errors import BadInput, Unavailable

__all__ = ["main"]

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, shapes, plan, explain, rank, replay, run, pause, resume):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """EKS on spot instances, cheap and calm."""


def main() -> None:
    # A large cluster is millions of objects that last. At the default, the collector walks them all again and again.
    gc.set_threshold(100_000, 50, 100)
    try:
        app(prog_name="eks-spot")
    except (BadInput, Unavailable) as error:
        typer.echo(f"eks-spot: {error}", err=True)
        sys.exit(2)
