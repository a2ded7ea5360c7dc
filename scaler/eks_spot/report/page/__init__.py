"""A plan or a replay as one HTML page, which needs nothing else."""

from eks_spot.report.page.plan import plan_page
from eks_spot.report.page.replay import replay_page

__all__ = ["plan_page", "replay_page"]
