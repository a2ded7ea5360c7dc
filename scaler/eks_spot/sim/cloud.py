"""EC2 Auto Scaling, with every instance protected from scale-in once it is in service."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.groups import Group, Instance, LaunchFailure
from eks_spot.model.notices import HOOKED, Cause, Notice
from eks_spot.scheduling.gates import labels_of_launch
from eks_spot.sim.clock import Clock
from eks_spot.sim.kubernetes import Kubernetes

_RETRY_SECONDS = 60


class Cloud:
    def __init__(
        self,
        groups: Iterable[Group],
        kubernetes: Kubernetes,
        clock: Clock,
        choose_type: Callable[[Group], str | None],
        send: Callable[[Notice], None] = lambda _: None,
    ) -> None:
        self.choose_type = choose_type
        """The type that a group launches. None means that there is no capacity."""
        self.failure_message = "Could not launch Spot Instances. UnfulfillableCapacity"
        """If it is empty, a request goes unfilled without a failed activity."""
        self.has_hooks = False
        self.pending_seconds = 0.0
        self.boot_seconds = 60.0
        self.shutdown_seconds = 30.0
        self.groups = {group.name: group for group in groups}
        self.launched: list[Instance] = []
        self.terminated: list[str] = []
        self.termination_calls: list[str] = []
        """Those that had no effect too."""
        self.failing: set[str] = set()
        """The groups that are short of instances, and cannot launch."""
        self._kubernetes, self._clock, self._numbers = kubernetes, clock, count(1)
        self._send = send
        self._settled: dict[str, Group] = {}
        self._history = [(-math.inf, list(self.groups.values()))]

    def as_it_was(self, seconds_ago: float) -> Sequence[Group]:
        if not seconds_ago:
            return list(self.groups.values())
        later = bisect_right(self._history, self._clock.now - seconds_ago, key=lambda entry: entry[0])
        return self._history[later - 1][1]

    def resize(self, name: str, desired: int) -> None:
        group = self.groups[name]
        if group.min_size <= desired <= group.max_size:
            self._store(replace(group, desired=desired, failure=None if desired > group.desired else group.failure))

    def terminate(self, instance_id: str, *, refill: bool = False) -> None:
        self.termination_calls.append(instance_id)
        if not ((group := self._group_of(instance_id)) and (refill or group.desired > group.min_size)):
            return
        self.resize(group.name, group.desired - (not refill))
        self.terminated.append(instance_id)
        self._set_state(instance_id, HOOKED)
        if self.has_hooks:
            self.tell(Cause.HOOK, instance_id, keys.TERMINATION_HOOK_SECONDS)
            self._clock.after(keys.TERMINATION_HOOK_SECONDS, partial(self.complete_hook, instance_id))
        else:
            self.complete_hook(instance_id)

    def complete_hook(self, instance_id: str) -> None:
        if (found := self._find(instance_id)) and found[1].state == HOOKED:
            self._begin_shutdown(instance_id)

    def interrupt(self, instance_id: str, seconds: float = 120) -> None:
        """With a notice. The machine is gone at the deadline, and its group refills unless it was told otherwise."""

        def take() -> None:
            self._kubernetes.lose(instance_id)
            self.reclaim(instance_id)
            self.tell(Cause.TERMINATED, instance_id, 0)

        self.tell(Cause.RECLAIM, instance_id, seconds)
        self._clock.after(seconds, take)

    def tell(self, cause: Cause, instance_id: str, seconds_left: float | None = None) -> None:
        now = self._clock.now
        self._send(Notice(cause, instance_id, now, None if seconds_left is None else now + seconds_left, now))

    def reclaim(self, instance_id: str) -> None:
        """Ends it and leaves the desired capacity as it is."""
        if self._group_of(instance_id):
            self._begin_shutdown(instance_id)

    def reconcile(self) -> None:
        self.failing.clear()
        for group in self.groups.values():
            if self._settled.get(group.name) is group:
                continue
            if not (surplus := len(group.members) - group.desired):
                self._settled[group.name] = group
            else:
                for instance in [each for each in group.members if each.state == "Pending"][: max(0, surplus)]:
                    self.reclaim(instance.id)
                for _ in range(-surplus):
                    self._launch(self.groups[group.name])

    def _launch(self, group: Group) -> None:
        if not (instance_type := self.choose_type(group)):
            self.failing.add(group.name)
            tried_at = group.failure.at if group.failure else -math.inf
            if self.failure_message and self._clock.now - tried_at >= _RETRY_SECONDS:
                self._store(replace(group, failure=LaunchFailure(self._clock.now, self.failure_message)))
            return
        instance = Instance(f"i-sim{next(self._numbers):05}", instance_type, group.zones[0])
        instance = replace(instance, launched_from=group.launches_from)
        self._store(replace(group, instances=(*group.instances, instance)))
        self.launched.append(instance)
        if self.pending_seconds:
            self._set_state(instance.id, "Pending")
            self._clock.after(self.pending_seconds, partial(self._go_into_service, instance.id))
        self._clock.after(self.boot_seconds, partial(self._join, instance))

    def _join(self, instance: Instance) -> None:
        group, name = self._group_of(instance.id), f"node-{instance.id.removeprefix('i-')}"
        if group and group.template:
            node = Node(
                name=name,
                instance_id=instance.id,
                allocatable=group.template.allocatable,
                labels=labels_of_launch(group, instance.type, instance.zone) | {keys.HOSTNAME_LABEL: name},
                extras=group.template.extras,
                taints=group.template.taints,
                created_at=self._clock.now,
            )
            self._kubernetes.join(node)

    def _begin_shutdown(self, instance_id: str) -> None:
        self._set_state(instance_id, "Terminating")
        self._clock.after(self.shutdown_seconds, partial(self._shut_down, instance_id))

    def _shut_down(self, instance_id: str) -> None:
        if found := self._find(instance_id):
            group, instance = found
            self._store(replace(group, instances=tuple(each for each in group.instances if each is not instance)))
        self._kubernetes.lose(instance_id)

    def _go_into_service(self, instance_id: str) -> None:
        if self._group_of(instance_id):
            self._set_state(instance_id, "InService")

    def _set_state(self, instance_id: str, state: str) -> None:
        if found := self._find(instance_id):
            group = found[0]
            instances = (replace(each, state=state) if each.id == instance_id else each for each in group.instances)
            self._store(replace(group, instances=tuple(instances)))

    def _group_of(self, instance_id: str) -> Group | None:
        """None once it is on its way out."""
        found = self._find(instance_id)
        return found[0] if found and found[1].counts else None

    def _find(self, instance_id: str) -> tuple[Group, Instance] | None:
        every = ((group, each) for group in self.groups.values() for each in group.instances)
        return next((found for found in every if found[1].id == instance_id), None)

    def _store(self, group: Group) -> None:
        self.groups[group.name] = group
        self._history.append((self._clock.now, list(self.groups.values())))
