from difflib import get_close_matches
from typing import Annotated

import typer

from eks_spot.cli.options import AsJson, print_json
from eks_spot.cli.source import (
    ClusterOption,
    ContextOption,
    Folder,
    KubeconfigOption,
    ProfileOption,
    RegionOption,
    Target,
)
from eks_spot.model.errors import BadInput


def doctor(
    folder: Folder = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="RULE", help="Leave a rule out. May be repeated.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Also fail on a warning, or on what is unchecked.")] = False,
    as_json: AsJson = False,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    cluster: ClusterOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Check a cluster for mistakes, and give their remedies.

    It only reads. The exit status is 1 if it finds an error, and 2 if it cannot run.

    \b
    Examples:
      eks-spot doctor --context prod
      eks-spot doctor snapshots/monday --json
      eks-spot doctor --strict --ignore single-replica-on-spot
    """
    from eks_spot.doctor import RULE_IDS, diagnose, live_evidence, saved_evidence
    from eks_spot.report.doctor import diagnosis_json, print_diagnosis
    from eks_spot.report.tables import new_console
    from eks_spot.rules.diagnosis import Severity

    ignored = [rule.strip().lower() for given in ignore or () for rule in given.split(",")]
    for rule in (each for each in ignored if each not in RULE_IDS):
        (nearest,) = get_close_matches(rule, RULE_IDS, n=1, cutoff=0)
        raise BadInput(f"--ignore is {rule!r}, which is no rule; did you mean {nearest}?")
    target = Target(context, kubeconfig, cluster, profile, region)
    if folder:
        target.check_snapshot(folder)
    diagnosis = diagnose(saved_evidence(folder) if folder else live_evidence(target.connect()), ignored).with_options(
        {"kubectl": {"context": context, "kubeconfig": kubeconfig}, "aws": {"profile": profile}}
    )
    if as_json:
        print_json(diagnosis_json(diagnosis))
    else:
        print_diagnosis(diagnosis, new_console())
    if diagnosis.number_of(Severity.ERROR) or (strict and not diagnosis.is_healthy):
        raise typer.Exit(1)
