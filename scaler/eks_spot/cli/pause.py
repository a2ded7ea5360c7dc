from typing import TYPE_CHECKING, Annotated

import typer

from eks_spot.cli.options import AsJson, print_json
from eks_spot.cli.source import ContextOption, KubeconfigOption, ProfileOption, Target
from eks_spot.cli.warning_lines import warn
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable

if TYPE_CHECKING:
    from eks_spot.kube.api import Api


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

    rights = f"`create` and `patch` on ConfigMaps in {keys.NAMESPACE}"
    with Target(context, kubeconfig, profile=profile).api(rights) as (name, api):
        # Bytes that are not UTF-8 reach Python as lone surrogates, which JSON cannot carry.
        changed = switch.pause(api, reason.encode(errors="replace").decode())
        warnings = _doubts_about(name, api)
    for warning in warnings:
        warn(warning)
    if as_json:
        print_json({"context": name, "paused": True, "changed": changed, "warnings": warnings})
    elif changed:
        typer.echo(f"Paused {name} until `eks-spot resume`. The scaler undoes any move under way.")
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

    rights = f"`delete` on ConfigMaps in {keys.NAMESPACE}"
    with Target(context, kubeconfig, profile=profile).api(rights) as (name, api):
        changed = switch.resume(api)
    if as_json:
        print_json({"context": name, "paused": False, "changed": changed})
    elif changed:
        typer.echo(f"Resumed {name}. The scaler may move nodes again.")
    else:
        typer.echo(f"Not paused, so there is nothing to resume in {name}.")


def _doubts_about(context: str, api: "Api") -> list[str]:
    """Whoever pauses the wrong cluster in a hurry must not think that the right one has stopped."""
    from eks_spot.kube.lease import stored_lease

    try:
        return [] if stored_lease(api) else [f"No scaler has run in {context}. If you meant another, give --context."]
    except Unavailable:  # the pause has been made, and needs no right to read the Lease
        return []
