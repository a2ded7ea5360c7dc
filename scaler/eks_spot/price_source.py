"""Where a running scaler gets its prices: from AWS, from a file, or spot from AWS and on-demand from a file."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from eks_spot.aws.prices import LivePrices, LiveSpotPrices
from eks_spot.aws.session import Session
from eks_spot.files import reading
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.prices import Prices
from eks_spot.price_file import PriceHistory, read_price_rows

log = logging.getLogger(__name__)

# A file may be caught while it is being written. One that stays bad is as an outage of AWS.
_BAD_FILE_SECONDS = 3600


def price_source(session: Session, file: Path | None) -> Callable[[Sequence[Group], float], Prices]:
    """Raises BadInput at once if the file is bad."""
    return _FilePrices(session, file) if file else LivePrices(session)


class _FilePrices:
    def __init__(self, session: Session, path: Path) -> None:
        self._session, self._path = session, path
        self._seen: tuple[int, ...] | None = self._version()
        self._history = PriceHistory(read_price_rows(path))
        self._bad_since: float | None = None

    def __call__(self, groups: Sequence[Group], now: float) -> Prices:
        self._follow_changes(now)
        prices = self._history.advanced_to(now)
        if self._bad_since is not None and now - self._bad_since >= _BAD_FILE_SECONDS:
            prices = replace(prices, spot={}, on_demand={})
        if self._history.has_spot:
            return prices
        live = self._live(groups, now)
        return replace(prices, spot=live.spot, spot_as_of=live.spot_as_of, complete=live.complete)

    @cached_property
    def _live(self) -> LiveSpotPrices:
        return LiveSpotPrices(self._session)

    def _follow_changes(self, now: float) -> None:
        seen, self._seen = self._seen, None
        try:
            self._seen = self._version()
            if self._seen != seen:
                self._history, self._bad_since = PriceHistory(read_price_rows(self._path)), None
        except BadInput as error:
            log.warning("Could not read prices: %s", error)
            if self._bad_since is None:
                self._bad_since = now

    def _version(self) -> tuple[int, ...]:
        with reading(self._path):
            status = self._path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
