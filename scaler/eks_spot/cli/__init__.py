"""The `eks-spot` command. Each module imports what is slow inside its function, so that start-up is quick."""

import errno
import gc
import logging
import sys
from typing import Annotated

import typer

from eks_spot import __version__
from eks_spot.cli.demo import demo
from eks_spot.cli.doctor import doctor
from eks_spot.cli.explain import explain
from eks_spot.cli.manifests import manifests
from eks_spot.cli.pause import pause, resume
from eks_spot.cli.plan import plan
from eks_spot.cli.prices import prices
from eks_spot.cli.rank import rank
from eks_spot.cli.replay import replay
from eks_spot.cli.run import run
from eks_spot.cli.shapes import shapes
from eks_spot.cli.snapshot import snapshot
from eks_spot.cli.status import status
from eks_spot.cli.warning_lines import WARNING_LEAD
from eks_spot.model.errors import BadInput, Unavailable

__all__ = ["main"]

_MISTAKE = 2
# kubectl and the AWS CLI take these anywhere.
_OF_COMMANDS = ("--context", "--kubeconfig", "--cluster", "--profile", "--region")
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
_COMMANDS = (demo, plan, explain, rank, doctor, status, snapshot, prices, replay, shapes, manifests, run, pause, resume)
for command in _COMMANDS:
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


def _misuse(error: typer.TyperException) -> str:
    command = context.command_path if (context := getattr(error, "ctx", None)) else "eks-spot"
    if command == "eks-spot" and (option := getattr(error, "option_name", "")) in _OF_COMMANDS:
        return f"{option} comes before the command; put it after, as in `eks-spot plan {option} ...`"
    return f"{error.format_message().replace('Value error, ', '').rstrip('.?')}; see `{command} --help`"


def main() -> None:
    # A large cluster is millions of objects that last. At the default, the collector walks them all again and again.
    gc.set_threshold(100_000, 50, 100)
    assert logging.lastResort  # it prints warnings, until `run` sets up its own log
    logging.lastResort.setFormatter(logging.Formatter(f"{WARNING_LEAD}%(message)s"))
    try:
        sys.exit(app(prog_name="eks-spot", standalone_mode=False))
    except (BadInput, Unavailable) as error:
        mistake = str(error)
    except typer.TyperException as error:
        mistake = _misuse(error)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        mistake = f"{error.filename or 'the output'} cannot be written ({error.strerror}); make room for it"
    typer.echo(f"eks-spot: {' '.join(mistake.splitlines())}", err=True)
    sys.exit(_MISTAKE)
