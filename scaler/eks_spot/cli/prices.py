import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eks_spot.cli.options import AsJson, print_json, value_of
from eks_spot.cli.page_file import check_writable, refused
from eks_spot.cli.source import ClusterOption, ContextOption, KubeconfigOption, ProfileOption, RegionOption, Target
from eks_spot.cli.warning_lines import warn
from eks_spot.files import reading, write_text
from eks_spot.model.errors import BadInput
from eks_spot.model.price_rows import PriceRow
from eks_spot.model.regions import region_of
from eks_spot.model.setting_values import count
from eks_spot.model.times import parse_time, time_text

if TYPE_CHECKING:
    from eks_spot.aws.session import Session

_KEPT_DAYS = 90
_DAY = 86_400


def prices(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Gzipped if it ends in .gz. By default, standard output.")
    ] = None,
    days: Annotated[
        str | None, typer.Option(metavar="N", help=f"A history of so many days. AWS keeps {_KEPT_DAYS}.")
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="A history from then on.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Up to then. By default, now.")] = None,
    instance_types: Annotated[
        list[str] | None, typer.Option(metavar="TYPE", help="These types. May be repeated, or be a list.")
    ] = None,
    groups: Annotated[Path | None, typer.Option(metavar="DIR", help="The types of a snapshot's groups.")] = None,
    with_gpus: Annotated[bool, typer.Option("--with-gpus", help="Also the types for a trace with GPUs.")] = False,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    cluster: ClusterOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
    as_json: AsJson = False,
) -> None:
    """Save current prices, or a history for replay.

    They are spot and on-demand, for the default pool's types, unless you name types, a snapshot, or a live cluster
    by --context, --kubeconfig or --cluster.

    \b
    Examples:
      eks-spot prices --instance-types m6i.xlarge,m7i.xlarge
      eks-spot prices prices.csv --context prod
      eks-spot prices week.csv.gz --days 7 --region eu-west-1
    """
    from eks_spot.aws.price_history import read_price_history
    from eks_spot.cli.progress import progress_bar
    from eks_spot.conditions.default_groups import general_types, gpu_types
    from eks_spot.price_file import prices_csv, prices_json

    now = int(time.time())
    first, last = _span(days, start, end, now)
    named = _named_types(instance_types or ())
    check_writable(file, "FILE")
    session, of_groups = _session_and_types(groups, Target(context, kubeconfig, cluster, profile, region))
    types = ((named | of_groups) or general_types()) | (gpu_types() if with_gpus else set())
    with progress_bar(1) as on_progress:
        rows, warnings = read_price_history(
            session, types, first, last, is_current=first == now, on_progress=lambda done: on_progress("prices", done)
        )
    if unpriced := sorted((named | of_groups) - {row.instance_type for row in rows}):
        warnings.append(f"AWS has no price in {session.region_name} for {', '.join(unpriced)}.")
    for warning in warnings:
        warn(warning)
    if file:
        _save(file, prices_csv(rows), rows)
    if as_json:
        span = {"start": time_text(first), "end": time_text(last)}
        print_json({"region": session.region_name, **span, "prices": prices_json(rows), "warnings": warnings})
    elif not file:
        typer.echo(prices_csv(rows), nl=False)


def _span(days: str | None, start: str | None, end: str | None, now: int) -> tuple[float, float]:
    if days is not None and start is not None:
        raise BadInput("--days and --start both say when the history starts; leave one out")
    last = now if end is None else min(parse_time("--end", end), now)
    first = last if start is None else parse_time("--start", start)
    if days is not None:
        first = last - _DAY * value_of("--days", days, count(1, _KEPT_DAYS))
    if first > last:
        raise BadInput(f"--start is {start!r}; give a time before {time_text(last)}")
    if first < (earliest := now - _KEPT_DAYS * _DAY):
        raise BadInput(
            f"the prices would start at {time_text(first)}, but AWS keeps only {_KEPT_DAYS} days; "
            f"start after {time_text(earliest)}"
        )
    return first, last


def _named_types(texts: Sequence[str]) -> set[str]:
    from eks_spot.price_file.fields import instance_type

    names = [name for text in texts for name in text.replace(",", " ").split() or [text]]
    return {instance_type("--instance-types", name) for name in names}


def _session_and_types(folder: Path | None, target: Target) -> tuple["Session", set[str]]:
    """The types are those of the groups of a snapshot or a live cluster, if one is named."""
    from eks_spot.aws.session import check_credentials, new_session

    cluster, types, region = Target(target.context, target.kubeconfig, target.cluster), set[str](), None
    if folder:
        cluster.check_unused(folder)
        types, region = _of_snapshot(folder)
    elif cluster != Target():
        from eks_spot.live import live_groups

        connection = target.connect()
        reply = {"AutoScalingGroups": live_groups(connection)}
        with reading(connection.cluster):
            return connection.session, _of_groups(reply)[0]
    session = new_session(target.profile, target.region or region)
    check_credentials(session)
    return session, types


def _of_snapshot(folder: Path) -> tuple[set[str], str | None]:
    """Only its groups are read, since its prices may be what is yet to be saved."""
    from eks_spot.snapshot import layout

    with layout.group_descriptions(folder) as reply:
        return _of_groups(reply)


def _of_groups(reply: object) -> tuple[set[str], str | None]:
    """Their types, and their region."""
    from eks_spot.aws.group_descriptions import read_groups
    from eks_spot.aws.outlines import read_outlines
    from eks_spot.aws.prices import types_of

    groups = read_groups(reply)
    if not (types := types_of(groups).union(*(outline.types for outline in read_outlines(reply).values()))):
        raise BadInput("has no group with a known instance type; give --instance-types instead")
    return types, next(filter(None, (region_of(zone) for group in groups for zone in group.zones)), None)


def _save(file: Path, text: str, rows: Collection[PriceRow]) -> None:
    try:
        write_text(file, text)
    except OSError as error:
        raise refused("FILE", file, error) from error
    types = len({row.instance_type for row in rows})
    saved = f"{len(rows):,} price{'s' * (len(rows) > 1)} of {types} type{'s' * (types > 1)}"
    typer.echo(f"Saved {saved} in {typer.format_filename(file)}", err=True)
