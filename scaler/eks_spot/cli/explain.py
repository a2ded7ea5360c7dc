import os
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

_NODE_KINDS, _POD_KINDS = ("node", "nodes", "no"), ("pod", "pods", "po")
_USAGE = "node/NAME or pod/NAMESPACE/NAME"


def explain(
    first: Annotated[
        str | None, typer.Argument(metavar="DIR", help="A snapshot. Without it, the live cluster is read.")
    ] = None,
    second: Annotated[str | None, typer.Argument(metavar="NAME", help=f"{_USAGE}.")] = None,
    third: Annotated[str | None, typer.Argument(hidden=True)] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The pod's. By default, any.")
    ] = None,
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
      eks-spot explain pod web-7d9f8-x2x4k -n shop
      eks-spot explain snapshot node/ip-10-0-1-17.ec2.internal --json
    """
    from eks_spot import planner
    from eks_spot.model.pods import Pod
    from eks_spot.planner.answers import NO_PLAN
    from eks_spot.ranking.pending import prospects_of
    from eks_spot.report.answers import answer_json, print_answer
    from eks_spot.report.plan import time_warnings
    from eks_spot.report.tables import new_console
    from eks_spot.snapshot.signs import read_signs

    out_of_time, settings = countdown(time_limit), chosen_settings(preset, assignments)
    folder, name = _folder_and_name([word for word in (first, second, third) if word is not None], namespace)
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
        warnings = [*source.warnings, *time_warnings(plan)]
        print_json({**answer_json(answer, plan.complete, prospects), "warnings": warnings})
    else:
        print_answer(answer, plan.complete, new_console(), prospects)


def _folder_and_name(words: list[str], namespace: str | None) -> tuple[Path | None, str]:
    """As with kubectl, the kind may be a word of its own."""
    if not words or (len(words) == 1 and _is_snapshot(words[0])):
        raise BadInput(f"there is no NAME; add what to explain, as {_USAGE}")
    *before, name = words
    if before and before[-1].lower() in (*_NODE_KINDS, *_POD_KINDS) and not _is_snapshot(before[-1]):
        name = f"{before.pop()}/{name}"
    if len(before) > 1:
        raise BadInput(f"{' '.join(words[1:])!r} is not one node or pod; write {_USAGE}")
    if before and _is_snapshot(name) and not _is_snapshot(before[0]):
        raise BadInput(f"{name} is a snapshot; put it before {before[0]}")
    return Path(*before) if before else None, _in_namespace(name, namespace) if namespace else name


def _is_snapshot(word: str) -> bool:
    return os.path.isdir(word) and any(Path(word).glob("snapshot.json*"))  # noqa: PTH112


def _in_namespace(name: str, namespace: str) -> str:
    *before, last = name.split("/")
    kind = before[0].lower() if before else ""
    if kind in _NODE_KINDS:
        return name  # kubectl ignores it too
    if (before[1:] if kind in _POD_KINDS else before) not in ([], [namespace]):
        raise BadInput(f"--namespace is {namespace!r}, but {name} names another; leave one out")
    return f"pod/{namespace}/{last}"
