"""The scaler's modes, presets and settings."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, get_type_hints

from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.setting_parser import PerCluster, PerPool, read_settings
from eks_spot.model.setting_values import amount, any_of, choice, count, dollars, flag, kinds, seconds, share
from eks_spot.model.windows import Windows


class Mode(StrEnum):
    ON = "on"
    """It ranks the groups and consolidates. The autoscaler only adds nodes and removes empty ones."""
    OBSERVE = "observe"
    """It logs what it would do, and changes nothing."""
    OFF = "off"
    """There is no scaler."""


class Preset(StrEnum):
    EAGER = "eager"
    BALANCED = "balanced"
    CALM = "calm"


class OptOut(StrEnum):
    """Whose annotation says that a pod must not be moved."""

    AUTOSCALER = "autoscaler"
    KARPENTER = "karpenter"


class SingleReplicas(StrEnum):
    SURGE = "surge"
    """Its successor is ready before it is evicted."""
    KEEP = "keep"
    """It keeps its node."""
    EVICT = "evict"
    """It is evicted like any other pod, and is down until its successor is ready."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The manual shows each settable field's docstring. CPU is in millicores, and memory in bytes."""

    mode: Mode = Mode.ON
    standalone: bool = False
    """It runs beside an autoscaler that the user owns: it creates no ConfigMap for it, and leaves nothing behind."""
    launches_unprotected: bool = True
    """Into groups without scale-in protection. A plan may count on that; a running scaler may not."""

    windows: Annotated[Windows, PerCluster(Windows.parse)] = field(default_factory=Windows)
    """When moving is allowed."""
    max_moves_per_hour: Annotated[int, PerCluster(count(0, 1000))] = 12
    """The most moves that may start in an hour. 0 is no limit."""
    max_nodes_per_move: Annotated[int, PerCluster(count(1, 50))] = 10
    """From 1 to 50. One move runs at a time, so this is also the limit on nodes at once."""
    min_saving_share: Annotated[float, PerCluster(share)] = 0.1
    """The least saving, as a share of what the removed nodes cost. It also sets how far evictions are spared."""
    min_saving_usd_per_hour: Annotated[float, PerCluster(dollars)] = 0.005
    """The least saving of a move, in dollars."""
    min_saving_per_pod_usd_per_hour: Annotated[float, PerCluster(dollars)] = 0.0002
    """The least saving for each evicted pod."""
    payback_seconds: Annotated[float, PerCluster(seconds())] = 3 * 3600
    """How soon the saving must have paid for running old and new nodes side by side. 0 is no limit."""
    interruption_premium: Annotated[float, PerCluster(share)] = 0.05
    """What each of a day's interruptions, up to ten, adds to the price of its type and zone when moves are compared."""
    few_types_premium: Annotated[float, PerCluster(share)] = 0.1
    """The premium on a spot group that has one type. It falls evenly to nothing at five types."""
    keep_two_zones: Annotated[bool, PerCluster(flag)] = True
    """No workload that spans zones is shrunk to one."""
    peak_window_seconds: Annotated[float, PerCluster(seconds())] = 5400
    """How long room is kept for a workload's peak of pods. Make it longer than the time between your rollouts."""
    rollout_room: Annotated[bool, PerCluster(flag)] = True
    """Keep room in each pool for the `maxSurge` of its largest Deployment."""
    launch_timeout_seconds: Annotated[float, PerCluster(seconds(1, 14 * 60))] = 600
    """How long new nodes have to become Ready. Up to 14m, as the autoscaler gives up on an instance at 15m."""
    drain_timeout_seconds: Annotated[float, PerCluster(seconds(1))] = 600
    """How long a drain may go without an eviction before it is undone."""
    backoff_seconds: Annotated[float, PerCluster(seconds(1))] = 600
    """The wait after a failed move or launch. It doubles with each further failure, up to 6 hours."""
    spot_quiet_seconds: Annotated[float, PerCluster(seconds(1))] = 1800
    """How long a pool stays on on-demand after AWS has taken back its young spot nodes."""
    spot_trial_seconds: Annotated[float, PerCluster(seconds())] = 600
    """How long the first spot node after a shortage must last before others follow."""
    outdated_overdue_seconds: Annotated[float, PerCluster(seconds())] = 24 * 3600
    """How long a node may be outdated before it is reported. 0 is never."""

    min_node_age_seconds: Annotated[float, PerPool(seconds())] = 900
    """A younger node stays, since it was bought for a peak that may not be over."""
    workload_cooldown_seconds: Annotated[float, PerPool(seconds())] = 1800
    """How long a workload is left alone after a move has evicted one of its pods."""
    scale_up_wait_seconds: Annotated[float, PerPool(seconds())] = 300
    """How long a pool's nodes stay after it got a node other than by a move. One on its way counts too."""
    max_zone_share: Annotated[float, PerPool(share)] = 0.6
    """No move raises the share of a pool's requests in one zone above this."""
    max_spot_pool_share: Annotated[float, PerPool(share)] = 0.4
    """No move raises the share of a pool's requests on one spot type in one zone above this."""
    spare_cpu: Annotated[int, PerPool(amount("cpu"))] = 0
    """CPU to leave free, in pieces of about 1 vCPU. A pool's adds to the cluster's, which is on untainted nodes."""
    spare_memory: Annotated[int, PerPool(amount("memory"))] = 0
    """Memory to leave free, in the same pieces."""
    on_demand_discount: Annotated[float, PerPool(share)] = 0
    """What Savings Plans or reservations take off every on-demand list price."""
    node_usd_per_hour: Annotated[float, PerPool(dollars)] = 0
    """What each node costs beyond its instance, as for disks and licences."""
    movable_kinds: Annotated[tuple[str, ...], PerPool(kinds)] = ()
    """More kinds of owner whose pods may be evicted. `Job` covers CronJobs, and `Pod` stands for pods with no owner."""
    evict_local_data: Annotated[bool, PerPool(flag)] = False
    """Move pods that have data on the node, which they lose."""
    move_during_rollouts: Annotated[bool, PerPool(flag)] = False
    """Move workloads that are in a rollout, or short of ready replicas."""
    wait_for_budgets: Annotated[bool, PerPool(flag)] = False
    """Start a move although a disruption budget is spent, and wait for it up to `drain_timeout_seconds`."""
    ignore_opt_outs: Annotated[tuple[OptOut, ...], PerPool(any_of(OptOut))] = ()
    """Whose annotations on pods to disregard: `autoscaler`, `karpenter` or both. Those on a node always hold."""
    single_replicas: Annotated[SingleReplicas, PerPool(choice(SingleReplicas))] = SingleReplicas.SURGE
    """`surge` starts the successor first, `keep` leaves the node, and `evict` accepts the downtime."""
    keep_preferences: Annotated[bool, PerPool(flag)] = False
    """Never give up a pod's preferred scheduling rules."""
    change_architecture: Annotated[bool, PerPool(flag)] = False
    """Move a pod to a CPU architecture that none of its replicas runs on. Its image must be built for that."""
    run_dry_seconds: Annotated[float, PerPool(seconds())] = 3600
    """How long a dear node that only running Jobs hold may be closed to new pods. 0 is never."""
    avoid_surplus_nodes: Annotated[bool, PerPool(flag)] = True
    """Steer new pods away from the empty nodes, and those with Jobs, that the pool could do without."""
    probe_after_seconds: Annotated[float, PerPool(seconds())] = 3 * 3600
    """How old a promising spot group's last launch may be before one more is made to see its type. 0 is never."""
    volume_wait_seconds: Annotated[float, PerPool(seconds())] = 300
    """The longest that a drained node is kept for its volumes to detach."""
    load_balancer_wait_seconds: Annotated[float, PerPool(seconds())] = 300
    """How long a drained node is kept for load balancers to deregister it."""
    replace_outdated: Annotated[bool, PerPool(flag)] = True
    """Replace nodes of an older launch template version. If false, they are only listed."""
    replace_on_rebalance: Annotated[bool, PerPool(flag)] = False
    """Replace a node that gets a rebalance hint, as an outdated one is."""

    @staticmethod
    def of(preset: Preset, mode: Mode = Mode.ON) -> "Settings":
        match preset:
            case Preset.EAGER:
                return Settings(
                    mode=mode,
                    max_moves_per_hour=0,
                    min_saving_share=0,
                    min_saving_usd_per_hour=0,
                    min_saving_per_pod_usd_per_hour=0,
                    payback_seconds=0,
                    interruption_premium=0,
                    few_types_premium=0,
                    max_zone_share=1,
                    max_spot_pool_share=1,
                    keep_two_zones=False,
                    peak_window_seconds=0,
                    rollout_room=False,
                    scale_up_wait_seconds=0,
                    min_node_age_seconds=0,
                    workload_cooldown_seconds=0,
                )
            case Preset.BALANCED:
                return Settings(mode=mode)
            case Preset.CALM:
                return Settings(
                    mode=mode,
                    max_moves_per_hour=2,
                    max_nodes_per_move=1,
                    min_saving_share=0.35,
                    min_saving_usd_per_hour=0.03,
                    min_saving_per_pod_usd_per_hour=0.001,
                    payback_seconds=3600,
                    interruption_premium=0.1,
                    few_types_premium=0.2,
                    max_zone_share=0.5,
                    max_spot_pool_share=0.25,
                    peak_window_seconds=6 * 3600,
                    scale_up_wait_seconds=1800,
                    min_node_age_seconds=3600,
                    workload_cooldown_seconds=6 * 3600,
                    single_replicas=SingleReplicas.KEEP,
                    run_dry_seconds=0,
                    probe_after_seconds=0,
                )

    def with_written(self, written: Iterable[tuple[str, str]], where: str) -> "Settings":
        """With a user's names and values. For messages, `where` says where they stand, with {} for the name."""
        return replace(self, **read_settings(written, SETTABLE, where))

    def with_pool(self, written: tuple[tuple[str, str], ...]) -> "Settings":
        """With the names and values in a group's tags."""
        return _with_pool(self, written) if written else self

    def with_pool_if_readable(self, written: tuple[tuple[str, str], ...]) -> "Settings":
        """For what must go on in spite of a bad tag. The planner names that tag, and leaves its group alone."""
        try:
            return self.with_pool(written)
        except BadInput:
            return self

    def may_move_kind(self, kind: str) -> bool:
        """Whether `movable_kinds` lists it."""
        return any(kind.lower() == movable.lower() for movable in self.movable_kinds)


SETTABLE: dict[str, PerCluster] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Settings, include_extras=True).items()
    if hasattr(hint, "__metadata__")
}


@lru_cache(maxsize=1024)
def _with_pool(settings: Settings, written: tuple[tuple[str, str], ...]) -> Settings:
    where = f"the tag {keys.SETTING_TAG_PREFIX}{{}}"
    return replace(settings, **read_settings(written, SETTABLE, where, of_pool=True))
