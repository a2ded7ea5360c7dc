from typing import Annotated

import typer

from eks_spot.cli.options import (
    DEFAULT_TIME_LIMIT,
    AsJson,
    HtmlOption,
    PresetOption,
    SetOption,
    TimeLimit,
    chosen_settings,
    countdown,
    print_json,
)
from eks_spot.cli.page_file import check_writable, page_afterwards
from eks_spot.cli.source import (
    ClusterOption,
    ContextOption,
    Folder,
    KubeconfigOption,
    PricesOption,
    ProfileOption,
    RegionOption,
    Target,
    saved_or_live,
)
from eks_spot.model.settings import Preset


def plan(
    folder: Folder = None,
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    as_installed: Annotated[
        bool, typer.Option("--as-installed", help="As if the general spot pool were added, and AZRebalance suspended.")
    ] = False,
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT,
    as_json: AsJson = False,
    html: HtmlOption = None,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    cluster: ClusterOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
    prices: PricesOption = None,
) -> None:
    """Show the moves that would make a cluster cheaper.

    It also shows what keeps the other nodes, and changes nothing.

    \b
    Examples:
      eks-spot plan --context prod
      eks-spot plan --context prod --as-installed --html plan.html
      eks-spot plan snapshot --preset eager --json
    """
    out_of_time, settings = countdown(time_limit), chosen_settings(preset, assignments)
    check_writable(html)
    with saved_or_live(folder, Target(context, kubeconfig, cluster, profile, region), prices) as source:
        snapshot = source.snapshot()

    from eks_spot import planner
    from eks_spot.report.caveats import caveats
    from eks_spot.report.plan import plan_json, print_plan, time_warnings
    from eks_spot.report.tables import new_console

    if as_installed:
        from eks_spot.conditions import as_installed as what_if

        snapshot = what_if.as_installed(snapshot)
    result = planner.plan(snapshot, settings, out_of_time=out_of_time)
    notes = list(caveats(snapshot, result, as_installed=as_installed))

    def page() -> str:
        from eks_spot.report.page import plan_page

        plans = {preset: result}
        for other in Preset:
            if other is not preset and not out_of_time():
                plans[other] = planner.plan(snapshot, chosen_settings(other, assignments), out_of_time=out_of_time)
        title = folder.resolve().name if folder else snapshot.name
        return plan_page(title, snapshot.as_paid(settings), preset, plans, notes)

    with page_afterwards(html, page):
        if as_json:
            print_json({**plan_json(result, notes), "warnings": [*source.warnings, *time_warnings(result)]})
        else:
            print_plan(result, new_console(), notes)
