"""Which groups and pools cannot be counted on for now, from their failed launches and their short-lived nodes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from eks_spot.catalog.quotas import is_quota_error, quotas_of
from eks_spot.controller.memory import backed_off
from eks_spot.model.durations import duration_text
from eks_spot.model.errors import listed
from eks_spot.model.groups import Group, LaunchFailure, Market
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Interruption, Shortage, State

RECENT_SECONDS = 600
"""For how long a failed launch says something about the next."""
_FRESH_SECONDS = 180
# What is left of a minute has to be enough for on-demand.
_SECOND_TRY_SECONDS = 25
_LONGEST_SECONDS = 2 * 3600
# A pool may have nothing to move back, or nothing that one spot node could hold.
_UNTRIED_SECONDS = 3600


class _Mishap(NamedTuple):
    groups: Sequence[Group]
    at: float
    why: str
    reclaimed: bool = False


def noted(snapshot: Snapshot, reclaimed: Sequence[Interruption], settings: Settings) -> tuple[State, list[str]]:
    """Given the interruptions that are new. Also returns what there is to say."""
    state, now, news = snapshot.state, snapshot.now, []
    seen = {name: at for name, at in state.failures_seen.items() if now - at < RECENT_SECONDS}
    backoffs, shortages = dict(state.group_backoffs), dict(state.shortages)
    for kin in [kin for kin in shortages if _is_over(kin, snapshot, settings)]:
        del shortages[kin]
    for mishap in _mishaps(snapshot, reclaimed):
        seen |= {group.name: max(mishap.at, seen.get(group.name, 0)) for group in mishap.groups}
        # AWS tries a standing request again and again, which is one failure.
        live = {name: each for name, each in backoffs.items() if each.until > now and not each.for_price}
        running = (name for name, each in live.items() if mishap.reclaimed or not each.last_resort)
        if fresh := sorted({group.name for group in mishap.groups}.difference(running)):
            backoffs = backed_off(backoffs, fresh, mishap.why, now, settings, last_resort=mishap.reclaimed)
            names = fresh[0] if len(fresh) == 1 else f"{len(fresh)} groups"
            news.append(f"Ranking {names} last: {mishap.why}")
        for kin in sorted({group.kin for group in mishap.groups if group.market is Market.SPOT}):
            before = shortages.get(kin)
            if before or _is_short(kin, seen, snapshot, settings):
                shortages[kin] = after = _prolonged(before, mishap, now, settings)
                if before is None or before.until <= now:
                    wait = duration_text(round(after.until - now))
                    news.append(f"The pool {kin} is short of spot, and prefers on-demand for {wait}: {mishap.why}")
    return replace(state, failures_seen=seen, group_backoffs=backoffs, shortages=shortages), news


def _mishaps(snapshot: Snapshot, reclaimed: Sequence[Interruption]) -> Iterator[_Mishap]:
    now, seen = snapshot.now, snapshot.state.failures_seen
    for group in snapshot.groups:
        if group.failure and group.failure.at > max(seen.get(group.name, 0), now - _FRESH_SECONDS):
            yield _of_failure(group, group.failure, snapshot)
    for purchase in snapshot.state.fallbacks:
        tried = snapshot.group_named.get(purchase.group)
        if tried and tried.market is Market.SPOT and purchase.accepted and not snapshot.failed_launch(tried):
            nothing_came = len(tried.members) <= purchase.before < tried.desired
            if nothing_came and now - purchase.at > _SECOND_TRY_SECONDS:
                yield _Mishap([tried], now, f"{tried.name} launched nothing in {_SECOND_TRY_SECONDS} seconds")
    for each in reclaimed:
        if lost := snapshot.group_named.get(each.young_of):
            yield _Mishap([lost], now, f"AWS took back a new {each.type} of {lost.name}", reclaimed=True)


def _of_failure(group: Group, failure: LaunchFailure, snapshot: Snapshot) -> _Mishap:
    if not (is_quota_error(failure.message) and (quotas := quotas_of(group))):
        return _Mishap([group], failure.at, f"{group.name} could not launch: {failure.message}")
    sharing = [each for each in snapshot.groups if frozenset() < quotas_of(each) <= quotas]
    names = listed(sorted(map(str, quotas)))
    return _Mishap(sharing, failure.at, f"the account's EC2 quota {names} is used up; raise it in Service Quotas")


def _is_short(kin: str, failed: dict[str, float], snapshot: Snapshot, settings: Settings) -> bool:
    """After two mishaps, or one if it has no other spot group."""
    spot = {group.name for group in snapshot.groups if group.kin == kin and group.market is Market.SPOT}
    since = snapshot.now - settings.spot_quiet_seconds
    reclaims = sum(each.young_of in spot and each.at > since for each in snapshot.state.interruptions)
    return max(reclaims, len(spot & failed.keys())) >= min(2, len(spot))


def _prolonged(before: Shortage | None, mishap: _Mishap, now: float, settings: Settings) -> Shortage:
    before = before or Shortage(since=now, until=now, failures=0, why="")
    failures = before.failures + (before.until <= now)
    least = settings.spot_quiet_seconds if mishap.reclaimed else settings.backoff_seconds
    wait = max(least, min(least * 2 ** min(failures - 1, 16), _LONGEST_SECONDS))
    return replace(before, until=max(before.until, now + wait), failures=failures, why=mishap.why[:200])


def _is_over(kin: str, snapshot: Snapshot, settings: Settings) -> bool:
    if trials := snapshot.trial_nodes(kin):
        lasting = (node for node in trials if node.ready and node.instance_id not in snapshot.doomed)
        if any(snapshot.now - node.created_at >= settings.spot_trial_seconds for node in lasting):
            return True
    allowed = _UNTRIED_SECONDS + (settings.spot_trial_seconds if trials else 0)
    return snapshot.now > snapshot.state.shortages[kin].until + allowed
