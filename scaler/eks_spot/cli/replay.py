from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from eks_spot.cli.options import AsJson, HtmlOption, SetOption, chosen_settings, print_json, value_of
from eks_spot.cli.page_file import check_writable, page_afterwards
from eks_spot.cli.warning_lines import warn
from eks_spot.files import parse_time
from eks_spot.model.comparison import Policy
from eks_spot.model.errors import BadInput
from eks_spot.model.setting_values import any_of, choice, count, seconds, share
from eks_spot.model.settings import Preset
from eks_spot.model.trace import MOST_DAYS, Trouble
from eks_spot.report.comparison import comparison_json, print_comparison
from eks_spot.report.tables import new_console
from eks_spot.scheduling.scoring import Scoring

Text = str | None
Texts = list[str] | None


class _ScoringName(StrEnum):
    LEAST_ALLOCATED = "least-allocated"
    MOST_ALLOCATED = "most-allocated"


def replay(
    trace: Annotated[Path, typer.Argument(metavar="TRACE", help="A CSV file with a row for each pod.")],
    prices: Annotated[Path | None, typer.Option(metavar="FILE", help="A history, as from `eks-spot prices`.")] = None,
    policy: Annotated[
        Texts, typer.Option(metavar="NAME", help=f"{', '.join(Policy)}. May be repeated. By default, all.")
    ] = None,
    groups: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A snapshot, for its groups. By default, the ready stack's.")
    ] = None,
    start: Annotated[
        Text, typer.Option(metavar="TIME", help="When the trace starts. By default it ends at the last price.")
    ] = None,
    interrupt: Annotated[Text, typer.Option(metavar="SHARE", help="Reclaim so many spot nodes at once: 30%.")] = None,
    no_spot: Annotated[Text, typer.Option(metavar="DURATION", help="No spot launch succeeds for so long: 1h.")] = None,
    at: Annotated[
        Text, typer.Option(metavar="DURATION", help="How far into the trace those two strike. By default, halfway.")
    ] = None,
    monthly_interruptions: Annotated[
        Text, typer.Option(metavar="SHARE", help="Reclaim so many spot nodes a month, at random times: 10%.")
    ] = None,
    availability: Annotated[
        Texts, typer.Option(metavar="[ZONE=]FILE", help="When a zone had spot capacity. May be repeated.")
    ] = None,
    scoring: Annotated[
        str, typer.Option(metavar="NAME", help=f"The scheduler's: {' or '.join(_ScoringName)}.")
    ] = _ScoringName.LEAST_ALLOCATED.value,
    seed: Annotated[str, typer.Option(metavar="N", help="The same seed gives the same result.")] = "0",
    assignments: SetOption = None,
    as_json: AsJson = False,
    html: HtmlOption = None,
) -> None:
    """Compare what each policy would cost for a trace of pods.

    It also shows how much each would disturb them.

    \b
    Examples:
      eks-spot prices prices.csv --days 7
      eks-spot replay week.csv --prices prices.csv --html report.html
      eks-spot replay week.csv --groups snapshot --interrupt 30% --no-spot 1h
    """
    from eks_spot.cli.progress import progress_bar
    from eks_spot.conditions import priced_policies, read_conditions
    from eks_spot.sim.replay import compare

    asked = [each for text in policy or () for each in _policies(text)]
    settings = {preset: chosen_settings(preset, assignments) for preset in Preset}
    scored = Scoring[value_of("--scoring", scoring, choice(_ScoringName)).name]
    check_writable(html)
    conditions, notes, warnings = read_conditions(
        trace,
        prices,
        groups=groups,
        start=None if start is None else parse_time("--start", start),
        trouble=_trouble(interrupt, no_spot, at, monthly_interruptions, availability or ()),
        seed=value_of("--seed", seed, count(0, 2**53 - 1)),
    )
    policies, unpriced = priced_policies(conditions, asked)
    for warning in (warnings := [*warnings, *unpriced]):
        warn(warning)
    notes = [*notes, *(f"Set {each}." for each in assignments or ())]
    if scored is Scoring.MOST_ALLOCATED:
        notes.append("The scheduler's scoring is MostAllocated.")

    with progress_bar(len(policies) + 1) as on_progress:
        result = compare(
            conditions, policies, settings_of=settings.__getitem__, scoring=scored, on_progress=on_progress
        )

    def page() -> str:
        from eks_spot.report.page import replay_page

        return replay_page(trace.name, result, notes, warnings)

    with page_afterwards(html, page):
        if as_json:
            print_json(comparison_json(result, notes, warnings))
        else:
            print_comparison(result, notes, new_console())


def _policies(text: str) -> Sequence[Policy]:
    return value_of("--policy", text, any_of(Policy)) or [value_of("--policy", text, choice(Policy))]


def _trouble(interrupt: Text, no_spot: Text, at: Text, monthly: Text, availability: Sequence[str]) -> Trouble:
    from eks_spot.conditions import availability_by_zone

    if at is not None and interrupt is None and no_spot is None:
        raise BadInput(f"--at is {at!r}, but nothing is to happen then; add --interrupt or --no-spot")
    length = seconds(most=MOST_DAYS * 86_400)
    return Trouble(
        at_seconds=None if at is None else value_of("--at", at, length),
        interrupted_share=0 if interrupt is None else value_of("--interrupt", interrupt, share),
        no_spot_seconds=0 if no_spot is None else value_of("--no-spot", no_spot, length),
        monthly_share=0 if monthly is None else value_of("--monthly-interruptions", monthly, share),
        availability=availability_by_zone(availability),
    )
