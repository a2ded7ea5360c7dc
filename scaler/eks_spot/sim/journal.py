"""The objects of one kind, with a note of what has changed."""

from collections.abc import Iterator, Mapping, MutableMapping, ValuesView
from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


class Journal(MutableMapping[Key, Item]):
    def __init__(self, items: Mapping[Key, Item]) -> None:
        self.current = dict(items)
        """To read from."""
        self.before: dict[Key, Item | None] = {}
        """What each key that has been written held, until this is cleared."""

    def __getitem__(self, key: Key) -> Item:
        return self.current[key]

    def __setitem__(self, key: Key, item: Item) -> None:
        if (old := self.current.get(key)) != item:
            self.before.setdefault(key, old)
            self.current[key] = item

    def __delitem__(self, key: Key) -> None:
        self.before.setdefault(key, self.current.pop(key))

    def __iter__(self) -> Iterator[Key]:
        return iter(self.current)

    def __len__(self) -> int:
        return len(self.current)

    def values(self) -> ValuesView[Item]:
        return self.current.values()
