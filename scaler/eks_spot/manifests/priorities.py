"""The priorities with which the autoscaler starts, and which stand for as long as no scaler ranks the groups."""

from collections.abc import Sequence

from eks_spot.catalog.pool_layout import SPOT_GROUP_NAMES
from eks_spot.model.groups import Group
from eks_spot.model.tiers import Tiers
from eks_spot.ranking import priorities_text, static_ranking


def static_priorities(groups: Sequence[Group], tiers: Tiers) -> str:
    if not groups and not tiers.patterns:
        # The pools are declared elsewhere, and without this their spot and on-demand groups would tie.
        tiers = Tiers({1: [SPOT_GROUP_NAMES], 0: [".*"]})
    return priorities_text(static_ranking(groups, tiers))
