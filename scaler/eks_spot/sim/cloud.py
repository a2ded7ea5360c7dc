"""EC2 Auto Scaling, with every instance protected from scale-in."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.groups import Group, Instance
from eks_spot.scheduling.gates import labels_of_launch
from eks_spot.sim.clock import Clock
from eks_spot.sim.kubernetes import Kubernetes


class Cloud:
    def __init__(
        self, groups: Iterable[Group], kubernetes: Kubernetes, clock: Clock, choose_type: Callable[[Group], str | None]
    ) -> None:
        self.choose_type = choose_type
        """The type that a group launches. None means that there is no capacity."""
        self.boot_seconds = 60.0
        self.shutdown_seconds = 30.0
        self.groups = {group.name: group for group in groups}
        self.launched: list[Instance] = []
        self.terminated: list[str] = []
        self._kubernetes, self._clock, self._numbers = kubernetes, clock, count(1)

    def resize(self, name: str, desired: int) -> None:
        group = self.groups[name]
        if group.min_size <= desired <= group.max_size:
            self.groups[name] = replace(group, desired=desired)

    def terminate(self, instance_id: str) -> None:
        for group in self.groups.values():
            if instance_id in (member.id for member in group.members) and group.desired > group.min_size:
                instances = (
                    replace(each, state="Terminating") if each.id == instance_id else each for each in group.instances
                )
                self.groups[group.name] = replace(group, instances=tuple(instances), desired=group.desired - 1)
                self.terminated.append(instance_id)
                self._clock.after(self.shutdown_seconds, partial(self._shut_down, group.name, instance_id))

    def reconcile(self) -> None:
        for name, group in self.groups.items():
            while group.desired > len(group.members) and (instance_type := self.choose_type(group)):
                instance = Instance(f"i-sim{next(self._numbers):05}", instance_type, group.zones[0])
                group = self.groups[name] = replace(group, instances=(*group.instances, instance))
                self.launched.append(instance)
                self._clock.after(self.boot_seconds, partial(self._join, name, instance))

    def _join(self, group_name: str, instance: Instance) -> None:
        group, name = self.groups[group_name], f"node-{instance.id.removeprefix('i-')}"
        if group.template and instance in group.members:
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

    def _shut_down(self, group_name: str, instance_id: str) -> None:
        group = self.groups[group_name]
        self.groups[group_name] = replace(
            group, instances=tuple(each for each in group.instances if each.id != instance_id)
        )
        self._kubernetes.lose(instance_id)
