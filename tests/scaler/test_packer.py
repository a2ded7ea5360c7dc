"""The packer alone, on bare numbers."""

import math
from collections import Counter
from functools import cache
from itertools import product
from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.planner.knapsack import Item, Room, Ruler
from eks_spot.planner.repack import Bin, Problem, repack

RATES = 0.03 / 1000, 0.004 / 1024
SLOTS = 6


@given(st.lists(st.tuples(*[st.integers(0, 2**40) | st.integers(0, 4)] * 3), min_size=1, max_size=6))
def test_one_subtraction_tests_every_resource(resources):
    firsts, seconds, rooms = zip(*resources, strict=True)
    ruler = Ruler([first + second for first, second, _ in resources])
    left = ruler.room(rooms)
    for taken, need in [(firsts, firsts), ([a + b for a, b, _ in resources], seconds)]:
        left -= ruler.need(need)
        fits = all(amount <= room for amount, room in zip(taken, rooms, strict=True))
        assert (left & ruler.guards == ruler.guards) is fits
        if not fits:
            break


def test_an_overfull_room_takes_only_what_asks_nothing_of_it():
    ruler = Ruler([10, 10])
    fits = [(ruler.room([-3, 5]) - ruler.need(need)) & ruler.guards == ruler.guards for need in ([0, 5], [1, 0])]
    assert fits == [True, False]


def drawn(seed, *, hampered):
    """Hampered, it also has nodes to keep, free room, bins that refuse some items, and limits."""
    random = Random(seed)
    kinds = [(random.randint(100, 3500), random.randint(100, 7000), random.randint(1, 3)) for _ in range(4)]
    cpus, memories, counts = zip(*kinds, strict=True)
    totals = [sum(map(math.prod, zip(each, counts, strict=True))) for each in (cpus, cpus, memories)]
    ruler = Ruler([*totals, sum(counts)])
    items = [
        Item(ruler.need([cpu, cpu, memory, 1]), cpu, memory, cpu, RATES[0] * cpu + RATES[1] * memory, count)
        for cpu, memory, count in kinds
    ]

    def bin_of(cpu, memory, price=None, **fields):
        price = (RATES[0] * cpu + RATES[1] * memory) * random.uniform(0.85, 1.15) if price is None else price
        admitted = frozenset(index for index in range(len(items)) if not hampered or random.random() < 0.85)
        room = Room(ruler.room([0, cpu, memory, SLOTS]), cpu, memory, SLOTS)
        return Bin(price=price, room=room, admitted=admitted, **fields)

    shapes = [(2000, 8192), (4000, 8192), (4000, 16384), (8000, 16384), (8000, 32768)]
    bins = [
        bin_of(*shape, stocks=((shape, 1), ("pool", 1 + place % 3)), caps=("zone",) * (place % 2))
        for place, shape in enumerate(shapes)
    ]
    limits = dict.fromkeys([*shapes, "pool", "zone"], math.inf)
    if hampered:
        bins += [bin_of(1500, 3000, 0), bin_of(900, 5000, 0, caps=("zone",)), bin_of(2000, 4000, held=(0,))]
        limits = {shape: random.randint(0, 3) for shape in shapes}
        limits |= {"pool": random.randint(4, 16), "zone": random.randint(0, totals[0])}
    return Problem(items=items, bins=bins, limits=limits, guards=ruler.guards, rates=RATES, ceiling=math.inf)


def fits(problem, indexes, room):
    items = [problem.items[index] for index in indexes]
    cpu, memory = sum(item.cpu for item in items), sum(item.memory for item in items)
    return cpu <= room.cpu and memory <= room.memory and len(items) <= room.slots


def assert_sound(problem, loads):
    placed, used = Counter(), Counter()
    for each, indexes in loads:
        assert fits(problem, indexes, each.room)
        assert each.admitted.issuperset(indexes)
        placed.update([*each.held, *indexes])
        used.update(dict(each.stocks) or [each])
        used.update(dict.fromkeys(each.caps, sum(problem.items[index].size for index in (*each.held, *indexes))))
    assert placed == {index: item.left for index, item in enumerate(problem.items)}
    assert all(level <= problem.limits.get(key, 1) for key, level in used.items())


def optimum(problem):
    prices = {}
    for counts in product(*(range(item.left + 1) for item in problem.items)):
        indexes = [index for index, count in enumerate(counts) for _ in range(count)]
        if indexes and (roomy := [each.price for each in problem.bins if fits(problem, indexes, each.room)]):
            prices[counts] = min(roomy)

    @cache
    def least(left):
        rests = ((tuple(map(int.__sub__, left, counts)), price) for counts, price in prices.items())
        return min((price + least(rest) for rest, price in rests if min(rest) >= 0), default=0)

    return least(tuple(item.left for item in problem.items))


@pytest.mark.parametrize(("passes", "width"), [(1, 1), (4, 6)])
def test_every_item_is_placed_once_within_every_room_and_limit(passes, width):
    problems = [drawn(seed, hampered=True) for seed in range(100)]
    solved = [(problem, loads) for problem in problems if (loads := repack(problem, passes, width))]
    assert len(solved) > len(problems) / 2
    for problem, loads in solved:
        assert_sound(problem, loads)


def test_it_is_within_a_few_percent_of_brute_force():
    ratios = []
    for problem in (drawn(seed, hampered=False) for seed in range(40)):
        assert_sound(problem, loads := repack(problem, passes=4, width=6))
        ratios.append(sum(load.bin.price for load in loads) / optimum(problem))
    assert min(ratios) > 1 - 1e-9
    assert fmean(ratios) < 1.03
    assert max(ratios) < 1.2
