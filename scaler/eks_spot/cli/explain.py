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
    ProfileOption,
    RegionOption,
    Target,
    load_snapshot,
)
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Preset


def explain(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[DIR] NAME",
            help="node/NAME or pod/NAMESPACE/NAME, in a snapshot. Without DIR, the live cluster is read.",
        ),
    ],
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    cluster: ClusterOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
    as_json: AsJson = False,
) -> None:
    """Show what the plan does with a node or pod, or which group a pending pod will get.

    \b
    Examples:
      eks-spot explain pod/shop/web-7d9f8-x2x4k --context prod
      eks-spot explain snapshot node/ip-10-0-1-17.ec2.internal --json
    """
    # These are slow to import, and most commands do without them.
    from eks_spot import planner
    from eks_spot.model.pods import Pod
    from eks_spot.planner.answers import NO_PLAN
    from eks_spot.ranking.pending import prospects_of
    from eks_spot.report.answers import answer_json, print_answer
    from eks_spot.report.tables import new_console

    out_of_time, settings = countdown(time_limit), chosen_settings(preset, assignments)
    folder, name = _folder_and_name(words)
    snapshot = load_snapshot(folder, Target(context, kubeconfig, cluster, profile, region))
    # First, so that a mistyped name does not wait for a plan.
    subject = planner.subject_named(name, snapshot)
    if isinstance(subject, Pod) and not subject.node:
        plan, prospects = NO_PLAN, None if subject.terminating else prospects_of(subject, snapshot)
    else:
        plan, prospects = planner.plan(snapshot, settings, out_of_time=out_of_time), None
    answer = planner.answer(subject, plan, snapshot, settings)
    if as_json:
        print_json(answer_json(answer, plan.complete, prospects))
    else:
        print_answer(answer, plan.complete, new_console(), prospects)


def _folder_and_name(words: list[str]) -> tuple[Path | None, str]:
    match words:
        case [folder] if any(Path(folder).glob("snapshot.json*")):
            raise BadInput(f"{folder} is a snapshot; add what to explain, as node/NAME or pod/NAMESPACE/NAME")
        case [name]:
            return None, name
        case ["pod" | "pods" | "node" | "nodes" as kind, name] if not Path(kind).is_dir():
            return None, f"{kind}/{name}"
        case [folder, name]:
            return Path(folder), name
    raise BadInput(f"{len(words)} arguments are too many; give one NAME, after a snapshot's DIR if there is one")
