"""The empty cluster, groups and prices that both sides start from, as one snapshot's folder."""

from pathlib import Path
from random import Random

from benchmarks.documents import Document
from benchmarks.generated_groups import Drawn, draw_groups, price_rows
from benchmarks.replay_check.trace import short_trace
from eks_spot import manifests
from eks_spot.aws.group_descriptions import read_groups
from eks_spot.catalog.pool_layout import DEFAULT_MAX_NODES
from eks_spot.model import keys
from eks_spot.model.tiers import Tiers
from eks_spot.model.trace import NODE_AGENTS, Conditions
from eks_spot.ranking import priorities_text, static_ranking
from eks_spot.snapshot import read_snapshot
from tests.builders import Files
from tests.lab.workloads import workload

SHAPE_LABEL = "lab/shape"
_POOL = "general"


def write_setting(folder: Path, seed: int) -> Path:
    """The general pool's shapes in three zones, at drawn prices. Each group launches its cheapest type."""
    drawn = draw_groups(Random(f"groups {seed}"), "default", gpus=False, max_size=DEFAULT_MAX_NODES)
    groups = {"AutoScalingGroups": [_in_pool(each) for each in drawn]}
    priorities = manifests.priority_config_map(priorities_text(static_ranking(read_groups(groups))), Tiers().text())
    folder.mkdir(parents=True)
    return Files([_node_agents(), priorities], groups, price_rows(drawn)).write(folder)


def conditions_of(setting: Path, seed: int, seconds: int) -> Conditions:
    start = read_snapshot(setting)
    trace = short_trace(seed, seconds)
    return Conditions(trace=trace, groups=start.groups, start=start.now, prices=[(start.now, start.prices)])


def _in_pool(group: Drawn) -> Document:
    labels = {
        keys.POOL_LABEL: _POOL,
        keys.MARKET_LABEL: str(group.market),
        keys.ZONE_LABEL: group.zone,
        SHAPE_LABEL: "{}x{}".format(*group.size),
    }
    tags = {keys.POOL_TAG: _POOL} | {keys.LABEL_TAG_PREFIX + key: value for key, value in labels.items()}
    more = [{"Key": key, "Value": value} for key, value in tags.items()]
    return {**group.document, "Tags": [*group.document["Tags"], *more]}


def _node_agents() -> Document:
    daemons = workload(
        "node-agents", f"{NODE_AGENTS.cpu}m", str(NODE_AGENTS.memory), tolerations=[{"operator": "Exists"}]
    )
    daemons["metadata"]["namespace"] = keys.NAMESPACE
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", **daemons}
