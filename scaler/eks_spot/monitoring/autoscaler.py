"""Whether the autoscaler is at work. Its own health check passes while it waits for a list that it may not read."""

import logging
from collections.abc import Iterator

from prometheus_client import Metric

from eks_spot.kube.autoscaler_status import StatusWatch
from eks_spot.model import keys
from eks_spot.monitoring.families import gauge

log = logging.getLogger(__name__)

# Thirty loops, and long enough for a restart. The alert rule has the same figure.
STALE_SECONDS = 300


class AutoscalerHealth:
    def __init__(self, watch: StatusWatch) -> None:
        self._watch = watch
        self.forget()

    def forget(self) -> None:
        """While it is not checked, nothing is known to have lasted."""
        self._amiss_since: float | None = None
        self._unread_since: float | None = None
        self._said_stale = self._said_unread = False

    def check(self, now: float) -> None:
        """Says once when a trouble has lasted, and once when it is over."""
        if not self._watch.current:
            self._check_unread(now)
            return
        self._unread_since, self._said_unread = None, False
        if not (trouble := self._lasting_trouble(now)):
            if self._said_stale and self._amiss_since is None:
                self._said_stale = False
                log.info("The autoscaler is at work again")
        elif not self._said_stale:
            self._said_stale = True
            log.warning(
                "The autoscaler may be adding no nodes: its ConfigMap %s %s. Look in its log for a missing right",
                keys.AUTOSCALER_STATUS_CONFIG_MAP,
                trouble,
            )

    def figures(self) -> Iterator[Metric]:
        readable, status = self._watch.current, self._watch.status
        yield gauge("autoscaler_status_readable", "1 while the scaler can watch the autoscaler's status.", readable)
        if not readable:
            return
        yield gauge("autoscaler_status_present", "1 if the autoscaler's status ConfigMap exists.", status is not None)
        if status is not None:
            yield gauge("autoscaler_initializing", "1 while that status says Initializing.", status.initializing)
            yield gauge("autoscaler_status_timestamp_seconds", "When it was written; 0 if unknown.", status.at or 0)

    def _check_unread(self, now: float) -> None:
        if self._unread_since is None:
            self._unread_since = now
        if now - self._unread_since > STALE_SECONDS and not self._said_unread:
            self._said_unread = True
            log.warning("Cannot tell whether the autoscaler is at work: %s", self._watch.failure)

    def _lasting_trouble(self, now: float) -> str:
        status = self._watch.status
        if status is not None and status.at is not None and not status.initializing:
            self._amiss_since = None
            return f"was last written {now - status.at:.0f} seconds ago" if now - status.at > STALE_SECONDS else ""
        # One clock for all three, since an autoscaler that keeps restarting goes from one to another.
        if self._amiss_since is None:
            self._amiss_since = now
        if now - self._amiss_since <= STALE_SECONDS:
            return ""
        return "is missing" if status is None else "still says Initializing" if status.initializing else "has no time"
