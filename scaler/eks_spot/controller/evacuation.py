"""Getting the pods off doomed nodes: as gently as a move would, until a pod needs all the time that is left to stop."""

import dataclasses
import math
from collections.abc import Iterator, Set

from msgspec.structs import replace

from eks_spot.controller.actions import Announce, Evict, Expel, Release, Terminate, Write
from eks_spot.controller.departures import eviction, must_wait
from eks_spot.controller.dropped_groups import is_dropped
from eks_spot.controller.losses import doomed_nodes, why
from eks_spot.controller.surge import has_successor
from eks_spot.controller.terminations import keeping_minimums
from eks_spot.model.cluster import Node
from eks_spot.model.notices import Cause
from eks_spot.model.pods import Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Loss, State
from eks_spot.planner import Blockers, surges

_MARGIN_SECONDS = 10
"""For the calls, and for clocks that differ."""
_PLANNED_GRACE_SECONDS = 60
"""The most that is set aside in a dropped group. More would force all of a workload's pods out before they had room."""
_LEAD_SECONDS = 300
"""How long before a pod is forced out its room is seen to."""
_LAST_CALL_SECONDS = 5
"""Before AWS ends an instance itself, after which its group would launch a second replacement."""


class Evacuation:
    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        self._snapshot = dataclasses.replace(snapshot, doomed_pods_serve=True)
        self._cluster, self._now, self._settings = snapshot.cluster, snapshot.now, settings
        self._blockers, self._nodes = Blockers(self._snapshot, settings), dict(doomed_nodes(snapshot))

    def leavers(self) -> dict[Loss, list[Pod]]:
        """The pods that will soon need room elsewhere. A pod with no controller has no replacement."""
        return {
            loss: [
                pod
                for pod in self._cluster.pods_to_rehome(node.name)
                if pod.owner
                and (self._expelled_at(pod, loss) <= self._now + _LEAD_SECONDS or self._may_go_early(pod, loss))
            ]
            for loss, node in self._nodes.items()
            if loss.instance_id in self._snapshot.members
        }

    def with_lapsed_replacements(self) -> State:
        """One that came long before the last pods must go may have been removed since. They get one more chance."""

        def renewed(loss: Loss) -> Loss:
            pods = self._holdouts(self._nodes[loss]) if loss in self._nodes else ()
            soon = min((self._expelled_at(pod, loss) for pod in pods), default=math.inf) - _LEAD_SECONDS
            lapsed = loss.replacement and loss.replacement.delivered and loss.replacement.at < soon <= self._now
            return replace(loss, replacement=None) if lapsed else loss

        return replace(self._snapshot.state, losses=tuple(map(renewed, self._snapshot.state.losses)))

    def departures(self, have_room: Set[str]) -> Iterator[Write]:
        """One pod of a workload at a time, and the same one until the view shows that it has gone."""
        busy = set[object]()
        for loss, node in self._nodes.items():
            for pod in sorted(self._holdouts(node), key=lambda pod: (-pod.pod_class.requests.size, pod.key)):
                if self._expelled_at(pod, loss) <= self._now:
                    busy.add(pod.owner)
                    yield Expel(pod.key, pod.uid, f"{node.name} cannot wait: {why(loss)}")
                elif pod.owner not in busy and node.cordoned and (write := self._gently(pod, loss, have_room)):
                    busy.add(pod.owner)
                    yield write
                else:
                    continue
                yield Announce(
                    "Pod", pod.key, pod.uid, "Interrupted", f"Leaving {node.name}: {why(loss)}", loss.noticed_at
                )

    def terminations(self) -> Iterator[Terminate]:
        """With the desired capacity, so that the replacement that was bought is the only one."""
        return keeping_minimums(self._ends(), self._snapshot)

    def _ends(self) -> Iterator[Terminate]:
        for loss in self._snapshot.state.losses:
            member, node = self._snapshot.members.get(loss.instance_id), self._nodes.get(loss)
            # A stopped instance may be wanted again. One that never joined is for its group to replace.
            if not (member and member.instance.counts and loss.node) or loss.cause in (Cause.STOPPED, Cause.HOOK):
                continue
            last_call = loss.cause is Cause.RECLAIM and self._now >= _last_call(loss) and loss.emptied_at is not None
            lost = last_call or loss.cause is Cause.TERMINATED
            if lost or (node and not node.opt_out and self.is_done_with(loss)):
                yield Terminate(member.group.name, loss.instance_id, loss.node, lost=lost)

    def is_done_with(self, loss: Loss) -> bool:
        """Whether nothing is gained by keeping its instance."""
        node = self._cluster.node_of_instance.get(loss.instance_id)
        if node is None or loss.cause in (Cause.STOPPED, Cause.TERMINATED):
            return True
        return self._cluster.is_empty(node.name) and self._now >= self._let_go_at(loss, node)

    def next_deadline(self) -> float:
        times = [self._expelled_at(pod, loss) for loss, node in self._nodes.items() for pod in self._holdouts(node)]
        times += (at for loss, node in self._nodes.items() for at in (_last_call(loss), self._let_go_at(loss, node)))
        return min((at for at in times if at > self._now), default=math.inf)

    def _holdouts(self, node: Node) -> list[Pod]:
        return [pod for pod in self._cluster.pods_on(node.name) if pod.holds_its_node]

    def _gently(self, pod: Pod, loss: Loss, have_room: Set[str]) -> Evict | Release | None:
        snapshot, settings = self._snapshot, self._settings_of(loss)
        if pod.released:
            # Only an opt-out keeps it. No rollout would end it, so it must not outstay one.
            if self._nodes[loss].opt_out or any(self._blockers.of_pods.pleas(pod, settings)):
                return None
            if not has_successor(pod, snapshot) or self._blockers.of_pods.budget_refusal(pod, surging=False):
                return None
        elif (
            pod.uid not in have_room
            or self._stays_to_the_end(pod, loss)
            or must_wait(pod, snapshot, settings, self._blockers)
        ):
            return None
        write = dataclasses.replace(eviction(pod, snapshot), involuntary=True)
        if not pod.released and surges(pod, self._cluster, settings):
            return Release(write.pod, write.uid, write.node, write.seen, write.pleas, involuntary=True)
        return write

    def _expelled_at(self, pod: Pod, loss: Loss) -> float:
        grace, member = pod.grace_seconds, self._snapshot.members.get(loss.instance_id)
        planned = member is not None and is_dropped(member.group)
        if planned and grace > _PLANNED_GRACE_SECONDS and not self._stays_to_the_end(pod, loss):
            grace = _PLANNED_GRACE_SECONDS
        return (loss.deadline or math.inf) - grace - _MARGIN_SECONDS

    def _may_go_early(self, pod: Pod, loss: Loss) -> bool:
        surging = surges(pod, self._cluster, self._settings_of(loss))
        return not (self._stays_to_the_end(pod, loss) or self._blockers.of_pods.budget_refusal(pod, surging))

    def _stays_to_the_end(self, pod: Pod, loss: Loss) -> bool:
        """No move would take it, so it is given all the time that there is: a Job may yet finish."""
        return bool(self._nodes[loss].opt_out) or any(self._blockers.of_pods.lasting(pod, self._settings_of(loss)))

    def _let_go_at(self, loss: Loss, node: Node) -> float:
        if loss.emptied_at is None or loss.vacated_at is None:
            return math.inf
        settings = self._settings_of(loss)
        for_volumes = settings.volume_wait_seconds if self._cluster.undetached(node.name) else 0
        for_load_balancers = settings.load_balancer_wait_seconds if self._cluster.has_load_balancers else 0
        return min(max(loss.vacated_at + for_volumes, loss.emptied_at + for_load_balancers), _last_call(loss))

    def _settings_of(self, loss: Loss) -> Settings:
        member = self._snapshot.members.get(loss.instance_id)
        return self._settings.with_pool_if_readable(member.group.settings) if member else self._settings


def _last_call(loss: Loss) -> float:
    return (loss.deadline or math.inf) - _LAST_CALL_SECONDS
