"""What the scaler remembers between ticks and across restarts. It is stored as JSON in one ConfigMap.

Every later release must open what this one stores: add fields with defaults, and rename none.
"""

from collections.abc import Mapping
from enum import StrEnum

import msgspec
from msgspec import Struct

from eks_spot.model.errors import BadInput
from eks_spot.model.notices import Cause
from eks_spot.model.pods import Owner
from eks_spot.model.roll import Roll
from eks_spot.model.savings import Savings

VERSION = 1
INTERRUPTION_SECONDS = 24 * 3600
"""How long an interruption counts against its spot pool."""


class Phase(StrEnum):
    LAUNCHING = "launching"
    OPENING = "opening"
    """The new nodes have passed the check of their price, and are getting their DaemonSets."""
    CORDONING = "cordoning"
    DRAINING = "draining"
    RETIRING = "retiring"
    """The old nodes are empty, and wait for volumes and load balancers to let go."""
    UNDOING = "undoing"


class Purpose(StrEnum):
    SAVING = "saving"
    RENEWAL = "renewal"
    PROBE = "probe"


class Source(Struct, frozen=True):
    """A node that a move removes."""

    node: str
    instance_id: str


class Order(Struct, frozen=True, kw_only=True):
    """A move's request for new instances from one group."""

    group: str
    count: int
    price: float | None = None
    """What each was expected to cost."""
    desired_before: int
    instances_before: tuple[str, ...]
    accepted: bool = False
    """The raised desired capacity has been seen. If it falls after that, someone has cancelled the order."""
    arrived: tuple[str, ...] = ()
    last_arrival_at: float = 0.0
    withdraw_from: int | None = None
    """When the move is undone: the desired capacity that still holds this order's unfilled part."""


class Leg(Struct, frozen=True):
    """Some pods, by uid, that go to one node."""

    node: str
    pods: tuple[str, ...]
    group: str = ""
    """Given while the node is yet to come, and has the plan's name for it."""


class Departure(Struct, frozen=True, kw_only=True):
    """A pod that is evicted or, as a single replica, released."""

    pod: str
    uid: str
    owner: Owner | None
    replicas: int
    """How many of its owner's had a node, itself included."""
    blocks_until: float = 0.0
    """Until it has stopped, its own rules may keep its replacement waiting."""


class ActiveMove(Struct, frozen=True, kw_only=True):
    phase: Phase = Phase.LAUNCHING
    started_at: float = 0.0
    progress_at: float
    """When it last got further. Its time limits count from here."""
    sources: tuple[Source, ...]
    orders: tuple[Order, ...] = ()
    destinations: tuple[str, ...] = ()
    """Empty nodes that the move counts on, and that the autoscaler would otherwise remove."""
    saving: float = 0.0
    route: tuple[Leg, ...] = ()
    avoided: tuple[str, ...] = ()
    target: str = ""
    """The one of those that is open for the next pod."""
    departure: Departure | None = None
    """The latest one. No other starts until its replacement has a node."""
    released: tuple[str, ...] = ()
    """The uids of single replicas that wait for their successors."""
    moved: tuple[Owner, ...] = ()
    unmarked_since: float | None = None
    unlisted_at: float | None = None
    overdue_since: float | None = None
    """When the scaler came back to find that a time limit had run out."""
    failure: str = ""
    renews: str = ""
    """If it replaces outdated nodes, and so need save nothing: why they are outdated."""

    @property
    def is_probe(self) -> bool:
        """It only finds out which type a group launches."""
        return not self.sources

    @property
    def purpose(self) -> Purpose:
        return Purpose.PROBE if self.is_probe else Purpose.RENEWAL if self.renews else Purpose.SAVING

    @property
    def newcomers(self) -> list[str]:
        return [instance_id for order in self.orders for instance_id in order.arrived]


class Backoff(Struct, frozen=True):
    until: float
    failures: int
    why: str
    for_price: bool = False
    """The group did launch, but something too dear. That is no reason to rank it last."""
    last_resort: bool = False
    """No launch of the group has failed, so it still serves where no other will."""


class Launch(Struct, frozen=True, order=True):
    at: float
    instance_id: str
    type: str


class Interruption(Struct, frozen=True, order=True):
    at: float
    instance_id: str
    type: str
    zone: str
    young_of: str = ""
    """Its group, if it had not run for long."""


class Purchase(Struct, frozen=True):
    """A raise of a group's desired capacity, outside any move."""

    group: str
    before: int
    after: int
    at: float
    accepted: bool = False
    """The raised capacity has been seen."""
    delivered: bool = False
    instead_of: str = ""
    """The group whose failed request it takes over, until that has been withdrawn."""


class Loss(Struct, frozen=True, kw_only=True):
    """A node that AWS is about to take away."""

    instance_id: str
    node: str
    cause: Cause
    noticed_at: float
    deadline: float | None
    replacement: Purchase | None = None
    emptied_at: float | None = None
    """When the last of its pods was told to stop."""
    vacated_at: float | None = None
    """When that had gone."""
    ended_at: float | None = None
    """After that it is only remembered while its Node may linger, or a surplus node appear."""


class Shortage(Struct, frozen=True, kw_only=True):
    """A pool's spell without dependable spot capacity."""

    since: float
    until: float
    """After that, it is on trial until a new spot node has lasted."""
    failures: int
    why: str


class Peak(Struct, frozen=True, array_like=True):
    pods: int
    at: float


class State(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    move: ActiveMove | None = None
    last_move_ended_at: float = 0.0
    last_moved: tuple[Owner, ...] = ()
    """The workloads of the last move, until their pods are well again."""
    recent_starts: tuple[float, ...] = ()
    """Of the last hour's moves."""
    drying: Mapping[str, float] = {}
    """Nodes that are closed while their Jobs finish, and until when."""
    dried: Mapping[str, float] = {}
    """Those that were opened again, and until when they are left open."""
    avoided: Mapping[str, float] = {}
    """Nodes that their pools could do without, and until when new pods are steered away if no Job is left there."""
    let_off_at: float = 0.0
    """When one of those last ceased to be avoided."""
    cooldowns: Mapping[str, float] = {}
    """When each workload may be moved again."""
    node_backoffs: Mapping[str, Backoff] = {}
    group_backoffs: Mapping[str, Backoff] = {}
    launches: Mapping[str, tuple[Launch, ...]] = {}
    """Each group's latest, oldest first."""
    probe_at: float | None = None
    """When the next probe may start, while any group is worth one."""
    retired: Mapping[str, float] = {}
    """Terminated nodes, and until when they stay cordoned should their Node objects linger."""
    terminations: Mapping[str, float] = {}
    """When each instance's termination was asked for, until a read of the groups is late enough to show it."""
    overfull: Mapping[str, float] = {}
    """Since when each group has had more instances than its desired capacity."""

    interruptions: tuple[Interruption, ...] = ()
    """Oldest first, and one for each instance."""
    silent: tuple[Interruption, ...] = ()
    """Spot nodes that stopped being Ready with pods on them. A Node may be gone before its group shows why."""
    peaks: Mapping[str, tuple[Peak, ...]] = {}
    """By workload: its highest, and then the lower ones that came later and will outlast it."""
    spare: tuple[str, ...] = ()
    """Empty nodes that are held as headroom."""
    own_launches: tuple[str, ...] = ()
    """Instances that moves have launched, for as long as they could be taken for a scale-up."""
    awaited: Mapping[str, float] = {}
    """Since when each group has been short of nodes that no move asked for."""
    hints: tuple[Interruption, ...] = ()
    """Rebalance recommendations, oldest first."""
    losses: tuple[Loss, ...] = ()
    called_off: Mapping[str, float] = {}
    """When each instance's maintenance was, for as long as an older notice may come again."""
    shortages: Mapping[str, Shortage] = {}
    """By the groups' `kin`."""
    failures_seen: Mapping[str, float] = {}
    """The time of each group's latest failed launch, while it is recent."""
    fallbacks: tuple[Purchase, ...] = ()
    """For pods whose own scale-up has failed."""
    hooks: Mapping[str, float] = {}
    """Instances that our termination hook may hold, and when to complete it again."""
    roll: Roll = Roll()
    savings: Savings = Savings()

    def peak_of(self, title: str, since: float) -> int:
        return max((peak.pods for peak in self.peaks.get(title, ()) if peak.at > since), default=0)

    def recent_types(self, group: str) -> list[str]:
        return [launch.type for launch in self.launches.get(group, ())]

    def dump(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()

    @staticmethod
    def load(text: str) -> "State":
        if not text.strip():
            return State()
        try:
            if (version := msgspec.json.decode(text, type=_Versioned).version) > VERSION:
                raise NewerState(f"the scaler's state has version {version}, and this release reads {VERSION}; upgrade")
            return msgspec.json.decode(text, type=State)
        except msgspec.DecodeError as error:
            raise BadInput(f"the scaler's state cannot be read: {error}") from error


class _Versioned(Struct):
    version: int


class NewerState(BadInput):
    """A later release wrote the state. It may hold a move that this release cannot finish or undo."""
