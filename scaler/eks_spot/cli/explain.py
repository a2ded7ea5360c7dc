from pathlib import Path
from typing import Annotated

import typer

from eks_spot.cli.options import (
    DEFAULT_TIME_LIMIT,
    AsJson,
    PresetOption,
    SetOption,
    TimeLimit,
    chosen_settings,
    countdown,
    print_json,
)
from eks_spot.cli.source import (
    ClusterOption,
    ContextOption,
    KubeconfigOption,
    PricesOption,
    ProfileOption,
    RegionOption,
    Target,
    saved_or_live,
)
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Preset


def explain(
    first: Annotated[
        str | None, typer.Argument(metavar="DIR", help="A snapshot. Without it, the live cluster is read.")
    ] = None,
    second: Annotated[str | None, typer.Argument(metavar="NAME", help="node/NAME or pod/NAMESPACE/NAME.")] = None,
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT,
    as_json: AsJson = False,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    cluster: ClusterOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
    prices: PricesOption = None,
) -> None:
    """Show what will become of one node or pod, and why.

    For a pending pod: which groups fit it, and which the expander will choose.

    \b
    Examples:
      eks-spot explain pod/shop/web-7d9f8-x2x4k --context prod
      eks-spot explain snapshot node/ip-10-0-1-17.ec2.internal --json
    """
    from eks_spot import planner
    from eks_spot.model.pods import Pod
    from eks_spot.planner.answers import NO_PLAN
    from eks_spot.ranking.pending import prospects_of
    from eks_spot.report.answers import answer_json, print_answer
    from eks_spot.report.tables import new_console
    from eks_spot.snapshot.signs import read_signs

    out_of_time, settings = countdown(time_limit), chosen_settings(preset, assignments)
    folder, name = _folder_and_name(first, second)
    with saved_or_live(folder, Target(context, kubeconfig, cluster, profile, region), prices) as source:
        snapshot = source.snapshot()
        # First, so that a mistyped name does not wait for a plan.
        subject, prospects = planner.subject_named(name, snapshot), None
        if isinstance(subject, Pod) and not (subject.node or subject.terminating):
            prospects = prospects_of(subject, snapshot, read_signs(source.folder, snapshot.now))
    is_unplaced = isinstance(subject, Pod) and not subject.node
    plan = NO_PLAN if is_unplaced else planner.plan(snapshot, settings, out_of_time=out_of_time)
    answer = planner.answer(subject, plan, snapshot, settings)
    if as_json:
        print_json(answer_json(answer, plan.complete, prospects))
    else:
        print_answer(answer, plan.complete, new_console(), prospects)


def _folder_and_name(first: str | None, second: str | None) -> tuple[Path | None, str]:
    if first is None or (second is None and any(Path(first).glob("snapshot.json*"))):
        raise BadInput("there is no NAME; add what to explain, as node/NAME or pod/NAMESPACE/NAME")
    if second is None:
        return None, first
    if first in ("pod", "pods", "node", "nodes") and not Path(first).is_dir():
        return None, f"{first}/{second}"  # as kubectl takes them
    return Path(first), second
