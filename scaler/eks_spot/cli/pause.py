from typing import Annotated

import typer


def pause(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For whoever finds the scaler paused.")] = "",
) -> None:
    """Stop moving nodes, in the cluster of your current kubeconfig, until `eks-spot resume`.

    The scaler undoes the move under way and reopens the nodes that it has closed. It goes on ranking.
    """
    # These are slow to import, and most commands do without them.
    from eks_spot.kube import pause as switch
    from eks_spot.kube.api import Api

    # Bytes that are not UTF-8 reach Python as lone surrogates, which JSON cannot carry.
    if switch.pause(Api.from_environment(), reason.encode(errors="replace").decode()):
        typer.echo("Paused. The scaler undoes any move under way, and starts none until `eks-spot resume`.")
    else:
        typer.echo("Already paused; the reason is updated." if reason else "Already paused.")


def resume() -> None:
    """Let the scaler move nodes again after `eks-spot pause`."""
    from eks_spot.kube import pause as switch
    from eks_spot.kube.api import Api

    resumed = switch.resume(Api.from_environment())
    typer.echo("Resumed. The scaler may move nodes again." if resumed else "Not paused, so there is nothing to resume.")
