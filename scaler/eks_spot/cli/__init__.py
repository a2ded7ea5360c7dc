"""The `eks-spot` command. Each module imports what is slow inside its function, so that start-up is quick."""

import gc
import logging
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from eks_spot import __version__
from eks_spot.cli.pause import pause, resume
from eks_spot.model.errors import BadInput, Unavailable

__all__ = ["main"]

_MISTAKE = 2
_EXAMPLES = """\b
Examples:
  eks-spot demo
  eks-spot plan --context prod
  eks-spot doctor --context prod
  eks-spot explain pod/shop/web-1
"""

app = typer.Typer(
    invoke_without_command=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in "demo plan explain rank doctor status snapshot prices replay shapes manifests run".split():  # noqa: SIM905
    if find_spec(f"eks_spot.cli.{name}"):
        app.command()(getattr(import_module(f"eks_spot.cli.{name}"), name))
for command in (pause, resume):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """EKS on spot instances, cheap and calm."""
    if not context.invoked_subcommand:
        typer.echo(context.get_help())


def main() -> None:
    # A large cluster is millions of objects that last. At the default, the collector walks them all again and again.
    gc.set_threshold(100_000, 50, 100)
    assert logging.lastResort  # it prints warnings, until `run` sets up its own log
    logging.lastResort.setFormatter(logging.Formatter("eks-spot: warning: %(message)s"))
    try:
        sys.exit(app(prog_name="eks-spot", standalone_mode=False))
    except (BadInput, Unavailable) as error:
        mistake = str(error)
    except typer.TyperException as error:
        command = context.command_path if (context := getattr(error, "ctx", None)) else "eks-spot"
        mistake = f"{error.format_message().rstrip('.?')}; see `{command} --help`"
    typer.echo(f"eks-spot: {' '.join(mistake.splitlines())}", err=True)
    sys.exit(_MISTAKE)
