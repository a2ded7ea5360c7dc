"""The prices of a stretch of time, to be saved."""

from collections.abc import Callable, Collection

from eks_spot.aws.prices import PriceList, SpotHistory
from eks_spot.aws.session import ATTENDED, READING, Session, error_code
from eks_spot.model.errors import Unavailable
from eks_spot.model.price_rows import PriceRow, price_rows
from eks_spot.model.prices import Prices

_DENIED = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation")


def read_price_history(
    session: Session,
    types: Collection[str],
    start: float,
    end: float,
    *,
    is_current: bool,
    on_progress: Callable[[float], None],
) -> tuple[list[PriceRow], list[str]]:
    """Every price at the start and each change after it, oldest first; and warnings."""
    changes = []
    try:
        # A history is hundreds of pages, and one that is throttled should not lose them all.
        history = SpotHistory(session, ATTENDED if start == end else READING)
        for number, row in enumerate(history.changes(types, start, None if is_current else end)):
            changes.append(row)
            if start < end and number % 1000 == 0:
                on_progress(min(1, (end - row.time) / (end - start)))  # AWS mostly gives the newest first
    except Unavailable as error:
        if error_code(error) not in _DENIED:
            raise
        raise Unavailable("AWS refuses to give spot prices; allow ec2:DescribeSpotPriceHistory") from error
    # The last change before the start is dated then. By a clock that lags, one may also seem to follow the end.
    dated = (row._replace(time=min(max(row.time, start), end)) for row in sorted(changes))
    spot = {(row.time, row.instance_type, row.zone): row for row in dated}
    on_demand, warnings = _on_demand(session, types)
    if not spot and not on_demand:
        raise Unavailable(f"AWS has no price for these types in {session.region_name}; check their names and --region")
    if not spot:
        warnings.append(f"AWS has no spot price for these types in {session.region_name}.")
    # GetProducts has only today's prices on demand, so they hold throughout.
    return sorted([*price_rows(Prices(on_demand=on_demand), start), *spot.values()]), warnings


def _on_demand(session: Session, types: Collection[str]) -> tuple[dict[str, float], list[str]]:
    try:
        return {name: price for name, price in PriceList(session, ATTENDED).on_demand().items() if name in types}, []
    except Unavailable as error:
        cause = "AWS refuses to give them; allow pricing:GetProducts" if error_code(error) in _DENIED else error
        return {}, [f"On-demand prices are left out: {cause}."]
