"""A trace from a CSV file."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from itertools import chain
from operator import itemgetter
from pathlib import Path

from eks_spot.csv_file import Cells, rows_in
from eks_spot.files import read_text, reading
from eks_spot.model.errors import BadInput, one_of
from eks_spot.model.resources import MIB, Resources, parse_quantity
from eks_spot.model.times import date_orders, parse_time
from eks_spot.model.trace import MOST_DAYS, PodKind, TracePod

COLUMNS = ("workload", "kind", "start", "end", "cpu", "memory", "gpus", "max_per_node")

_OPTIONAL = ("gpus", "max_per_node")
_DATE = re.compile(r"[0-9]([-/.])[0-9]{1,2}\1[0-9]|[0-9][- ][A-Za-z]{3,9}[- ][0-9]{2}|[0-9], [0-9]{4}")
_UNIX_TIMES = 1e9
"""From 2001 on. No trace that counts from its own start gets there."""
_MOST_MILLICORES = 1_000_000
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_AMOUNT = re.compile(r"\+?(?P<number>[0-9.,][0-9.,'\s]*?)(?P<power>[eE][-+]?[0-9]{1,2})?\s*(?P<unit>[A-Za-z]*)")
_PLAIN = re.compile(r"[0-9]+[.,]?[0-9]*|[.,][0-9]+")
_GROUPED = re.compile(r"(?P<whole>[1-9][0-9]{0,2}(?P<mark>[.,'\s])[0-9]{3}(?:\2[0-9]{3})*)(?P<rest>(?!\2)[.,][0-9]*)?")


def read_trace(path: Path) -> list[TracePod]:
    """In the order in which they start, whatever the file's. A pod that lasts no time is left out."""
    with reading(path):
        text = read_text(path)
        times = rows_in(text, COLUMNS, itemgetter("start", "end"), _OPTIONAL)
        orders = date_orders(chain.from_iterable(times)) if _DATE.search(text) else set()
        return _in_order(rows_in(text, COLUMNS, partial(_pod, orders=orders), _OPTIONAL))


def _in_order(rows: Iterable[TracePod]) -> list[TracePod]:
    if not (pods := [pod for pod in rows if pod.end > pod.start]):
        raise BadInput("has no pod that runs; add a row for each, as in web,service,0,3600,500m,1Gi,0,")
    # Replicas whose name was typed in another letter case, or with another form of an accent, are one workload.
    spellings = {_folded(name): name for name in sorted({pod.workload for pod in pods})}
    pods = [pod._replace(workload=spellings[_folded(pod.workload)]) for pod in pods]
    if (first := min(pod.start for pod in pods)) >= _UNIX_TIMES:
        pods = [pod._replace(start=pod.start - first, end=pod.end - first) for pod in pods]
    if (days := (last := max(pods, key=lambda pod: pod.end)).end / 86_400) > MOST_DAYS:
        raise BadInput(
            f"{last.workload!r} ends after {days:,.0f} days, and the limit is {MOST_DAYS}; "
            "give start and end in seconds, or all of them as dates"
        )
    return sorted(pods, key=lambda pod: (pod.start, pod))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _pod(cells: Cells, orders: set[str]) -> TracePod:
    if not cells["workload"]:
        raise BadInput("workload is empty; give the name that the pod shares with its replicas")
    # Unseen, it would part the pod from its replicas.
    if _CONTROL.search(cells["workload"]):
        raise BadInput(f"workload is {cells['workload']!r}; remove the control characters")
    kind = one_of(PodKind, "kind", cells["kind"].lower())
    start, end = _seconds(cells, "start", orders), _seconds(cells, "end", orders)
    if end < start:
        raise BadInput(f"end is {cells['end']!r}, before the start at {cells['start']}; give a time, not a length")
    requests = Resources(cpu=_millicores(cells), memory=_bytes(cells), gpus=_count(cells, "gpus"), pods=1)
    return TracePod(cells["workload"], kind, start, end, requests, _count(cells, "max_per_node"))


def _seconds(cells: Cells, column: str, orders: set[str]) -> float:
    number, unit = _amount(cells, column)
    if number is None and _DATE.search(cells[column]):
        return parse_time(column, cells[column], orders)
    if number is None or unit not in ("", "s"):
        raise BadInput(f"{column} is {cells[column]!r}; write the seconds since the trace began, such as 3600")
    return float(number)


def _count(cells: Cells, column: str) -> int:
    number, unit = _amount(cells, column) if cells[column] else (Decimal(0), "")
    if number is None or unit or number != int(number):
        raise BadInput(f"{column} is {cells[column]!r}; write a whole number, or nothing")
    return int(number)


def _millicores(cells: Cells) -> int:
    number, unit = _amount(cells, "cpu")
    if number is not None and unit.lower() in ("", "m", "u", "n"):
        millicores = parse_quantity("cpu", f"{number:f}{unit.lower()}")
        if millicores <= _MOST_MILLICORES:
            return millicores
    raise BadInput(f"cpu is {cells['cpu']!r}; write up to 1000 cores, or millicores with an m, such as 2 or 500m")


def _bytes(cells: Cells) -> int:
    number, unit = _amount(cells, "memory")
    unit = unit.capitalize() if unit.lower().endswith("i") else unit
    if number is not None and re.fullmatch(r"[KMGT]i|[kMGTm]?", unit):
        # To Kubernetes, 512 is so many bytes, and 512m not even one. Nobody means that.
        amount = parse_quantity("memory", f"{number:f}{unit}")
        if amount == 0 or amount >= MIB:
            return amount
    raise BadInput(f"memory is {cells['memory']!r}; write 0, or 1Mi or more as Kubernetes does, such as 512Mi or 4Gi")


def _amount(cells: Cells, column: str) -> tuple[Decimal | None, str]:
    """The cell's number, if it has one, and the letters after it."""
    if len(text := cells[column]) > 40 or not (parts := _AMOUNT.fullmatch(text)):
        return None, ""
    digits, grouped = parts["number"], _GROUPED.fullmatch(parts["number"])
    if grouped and not _PLAIN.fullmatch(digits):
        digits = grouped["whole"].replace(grouped["mark"], "") + (grouped["rest"] or "")
    elif grouped and grouped["mark"] != (usual := "," if cells.decimal_comma else "."):
        whole, fraction = (text.replace(grouped["mark"], mark) for mark in ("", usual))
        raise BadInput(f"{column} is {text!r}, which could mean two things; write {whole} or {fraction}")
    if not _PLAIN.fullmatch(digits):
        return None, ""
    return Decimal(digits.replace(",", ".") + (parts["power"] or "")), parts["unit"]
