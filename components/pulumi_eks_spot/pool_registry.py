"""The pools of a cluster, those that the program declares after the autoscaler included."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pulumi
from msgspec.structs import replace

from eks_spot.model.groups import Group
from eks_spot.model.pool_sizes import PoolSize
from pulumi_eks_spot.pool_limits import PoolLimits


@dataclass(frozen=True, slots=True)
class PoolEntry:
    limits: PoolLimits
    groups: Sequence[Group]
    """Under their names in the program."""

    @staticmethod
    def of(groups: Sequence[Group], limits: PoolLimits, priority: int) -> "PoolEntry":
        sized = (replace(group, max_size=limits.size.holds(group.node_size), priority=priority) for group in groups)
        return PoolEntry(limits, list(sized))

    @property
    def largest(self) -> PoolSize:
        """Its limits. Where it has none, `max_nodes` of its largest shape."""
        node = PoolSize(*map(max, zip(*(group.node_size for group in self.groups), strict=True)))
        return PoolSize.least([self.limits.size, PoolSize(*(each * self.limits.nodes for each in node))])


class PoolRegistry:
    def __init__(self) -> None:
        self._entries: list[tuple[str, pulumi.Input[PoolEntry]]] = []
        self._listeners: list[Callable[[str, pulumi.Input[PoolEntry]], None]] = []
        self._closed = False

    def add(self, name: str, entry: pulumi.Input[PoolEntry], resource: pulumi.Resource) -> None:
        if self._closed:
            pulumi.log.warn(
                f"{name} was declared after the program's main body had ended, as in an apply. It is missing "
                "from the autoscaler's static priorities and from its limit on nodes; declare it in the main body.",
                resource,
            )
        self._entries.append((name, entry))
        for listener in self._listeners:
            listener(name, entry)

    def for_each(self, listener: Callable[[str, pulumi.Input[PoolEntry]], None]) -> None:
        """Calls it now for the pools so far, and then as each is declared."""
        self._listeners.append(listener)
        for name, entry in self._entries:
            listener(name, entry)

    def when_complete(self) -> pulumi.Output[Sequence[PoolEntry]]:
        program = None
        with suppress(RuntimeError):
            program = asyncio.current_task()

        async def entries() -> Any:
            # Pulumi has no hook for a program's end, and a blocking invoke runs other tasks in the middle of it.
            while program and getattr(program.get_coro(), "cr_running", False):
                await asyncio.sleep(0.05)
            self._closed = True
            return pulumi.Output.all(*(entry for _, entry in self._entries))

        return pulumi.Output.from_input(entries())
