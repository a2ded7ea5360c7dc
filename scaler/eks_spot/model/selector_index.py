"""Finding the few selectors, among thousands, that may select a pod."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Generic, TypeVar

from eks_spot.model.selectors import Selector

Item = TypeVar("Item")
_Label = tuple[str, str]


class SelectorIndex(Generic[Item]):
    def __init__(self, entries: Iterable[tuple[Item, Selector, Collection[str] | None]]) -> None:
        """Each item comes with its selector, and its namespaces unless it may reach into any."""
        listed = list(entries)
        self._items = [item for item, _, _ in listed]
        self._places: defaultdict[str | None, dict[_Label | None, list[int]]] = defaultdict(dict)
        choices = [
            [[(each.key, value) for value in each.values] for each in selector if each.operator == "In"]
            for _, selector, _ in listed
        ]
        uses = Counter(label for choice in choices for labels in choice for label in labels)
        for place, ((_, _, namespaces), choice) in enumerate(zip(listed, choices, strict=True)):
            # Under its rarest label, as a whole chart's selectors may have one in common.
            rarest = min(choice, key=lambda labels: sum(map(uses.__getitem__, labels))) if choice else [None]
            for namespace in [None] if namespaces is None else namespaces:
                for label in rarest:
                    self._places[namespace].setdefault(label, []).append(place)

    def candidates(self, namespace: str, labels: Mapping[str, str]) -> list[Item]:
        """All that select such a pod, and perhaps others, in the order given."""
        found: set[int] = set()
        for places in (self._places.get(namespace), self._places.get(None)):
            if places:
                for label in (None, *labels.items()):
                    found.update(places.get(label, ()))
        return [self._items[place] for place in sorted(found)]
