from eks_spot import planner
from eks_spot.cli.options import (
    DEFAULT_TIME_LIMIT,
    AsJson,
    Folder,
    HtmlOption,
    PresetOption,
    SetOption,
    TimeLimit,
    chosen_settings,
    countdown,
    print_json,
)
from eks_spot.cli.page_file import check_writable, page_afterwards
from eks_spot.model.settings import Preset
from eks_spot.report.plan import plan_json, print_plan
from eks_spot.report.tables import new_console
from eks_spot.snapshot import read_snapshot


def plan(
    folder: Folder,
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT,
    as_json: AsJson = False,
    html: HtmlOption = None,
) -> None:
    """Show the moves that would make a saved cluster cheaper, and what keeps the other nodes."""
    out_of_time, settings = countdown(time_limit), chosen_settings(preset, assignments)
    check_writable(html)
    snapshot = read_snapshot(folder)
    result = planner.plan(snapshot, settings, out_of_time=out_of_time)

    def page() -> str:
        from eks_spot.report.page import plan_page  # the charting library is slow to import

        plans = {preset: result}
        for other in Preset:
            if other is not preset and not out_of_time():
                plans[other] = planner.plan(snapshot, chosen_settings(other, assignments), out_of_time=out_of_time)
        return plan_page(folder.resolve().name, snapshot.as_paid(settings), preset, plans)

    with page_afterwards(html, page):
        if as_json:
            print_json(plan_json(result))
        else:
            print_plan(result, new_console())
