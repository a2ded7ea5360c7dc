"""What the scaler's two decisions, `react` and `tick`, are given and return."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from eks_spot.controller.actions import Action
from eks_spot.model.cluster import Cluster
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.notices import Notice
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.model.tiers import Tiers
from eks_spot.planner import Advice


@dataclass(frozen=True, kw_only=True)
class View:
    cluster: Cluster
    groups: Sequence[Group]
    groups_read_at: float
    """When that read began."""
    awaits_groups: bool = False
    """That was before the state was loaded, and an earlier holder of the Lease may have resized one since."""
    prices: Prices
    awaits_prices: bool = False
    """The first answer has yet to come. A ranking would have to be rewritten in a moment."""
    priorities: str | None
    """What the expander's ConfigMap holds now."""
    tiers: str = ""
    """The priorities that the user has written."""
    advice: Advice | None
    """The planner's latest answer to a Replan."""
    planner_rests_until: float = -math.inf
    """On a large cluster, a plan that is likely to come to nothing again is put off."""
    pause: str | None = None
    """While the scaler is paused, the reason that was given."""
    notices: Sequence[Notice] | None = None
    """Those that no step has settled. None if there is no queue, and interruptions are someone else's to handle."""

    @cached_property
    def parsed_tiers(self) -> Tiers | BadInput:
        try:
            return Tiers.optional(self.tiers)
        except BadInput as error:
            return error

    def may_publish(self, settings: Settings) -> bool:
        """Beside the user's own autoscaler, a missing ConfigMap is not ours to make."""
        return self.priorities is not None or not settings.standalone

    def snapshot(self, state: State, now: float) -> Snapshot:
        groups = self.parsed_tiers.applied_to(self.groups) if isinstance(self.parsed_tiers, Tiers) else self.groups
        return Snapshot(now=now, cluster=self.cluster, groups=groups, prices=self.prices, state=state)


@dataclass(frozen=True, slots=True)
class Step:
    state: State
    """For the next step. If `must_store` says so, it is stored before any action is carried out."""
    actions: tuple[Action, ...]
    wake_at: float
    """When to decide again, unless the view changes first."""
    status: str = ""
    """What it is doing, or why it does nothing. Empty if there is nothing new to say."""
    news: tuple[str, ...] = ()
    """What has gone wrong since the last step."""
    settled: tuple[Notice, ...] = ()
    """They may leave the queue once the state is stored."""
