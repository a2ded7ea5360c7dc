"""The order in which the Cluster Autoscaler should grow the groups, and the ConfigMap text that tells it so."""

from eks_spot.ranking.order import live_ranking, static_ranking
from eks_spot.ranking.publishing import priorities_text, text_to_publish
from eks_spot.ranking.ranks import Rank

__all__ = ["Rank", "live_ranking", "priorities_text", "static_ranking", "text_to_publish"]
