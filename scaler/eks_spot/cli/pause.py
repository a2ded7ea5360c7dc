from typing import Annotated

import typer

from eks_spot.cli.options import AsJson, print_json
from eks_spot.cli.source import ContextOption, KubeconfigOption, ProfileOption, Target


def pause(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For whoever finds the scaler paused.")] = "",
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    profile: ProfileOption = None,
    as_json: AsJson = False,
) -> None:
    """Stop moving nodes, until `eks-spot resume`.

    The scaler undoes the move under way and reopens the nodes that it has closed. It goes on ranking.

    \b
    Examples:
      eks-spot pause --context prod --reason "Black Friday"
    """
    from eks_spot.kube import pause as switch

    # Bytes that are not UTF-8 reach Python as lone surrogates, which JSON cannot carry.
    changed = switch.pause(Target(context, kubeconfig, profile=profile).api(), reason.encode(errors="replace").decode())
    if as_json:
        print_json({"paused": True, "changed": changed})
    elif changed:
        typer.echo("Paused until `eks-spot resume`. The scaler undoes any move under way.")
    else:
        typer.echo("Already paused; the reason is updated." if reason else "Already paused.")


def resume(
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    profile: ProfileOption = None,
    as_json: AsJson = False,
) -> None:
    """Let the scaler move nodes again.

    \b
    Examples:
      eks-spot resume --context prod
    """
    from eks_spot.kube import pause as switch

    changed = switch.resume(Target(context, kubeconfig, profile=profile).api())
    if as_json:
        print_json({"paused": False, "changed": changed})
    else:
        typer.echo(
            "Resumed. The scaler may move nodes again." if changed else "Not paused, so there is nothing to resume."
        )
