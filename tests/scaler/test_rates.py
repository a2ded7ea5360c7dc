from itertools import product
from random import Random

import numpy as np
import pytest

from eks_spot.model import keys
from eks_spot.model.pods import PodClass
from eks_spot.model.resources import GIB, Resources
from eks_spot.model.selectors import Taint, selecting
from eks_spot.planner.lp import pod_values
from eks_spot.planner.lp.highs import Program
from eks_spot.planner.rates import going_rates
from eks_spot.scheduling.gates import Gate
from eks_spot.scheduling.hosts import Host


def offer(cpu, gib, price, *, zone="a", gpus=0, taints=(), extras=()):
    room, labels = Resources(cpu, gib * GIB, gpus=gpus, pods=110), {keys.ZONE_LABEL: zone}
    return Host(f"{cpu}x{gib}", Gate([labels], taints), labels, room, room, dict(extras)), price


def asking(cpu, gib, *, zone="", gpus=0, **rest):
    terms = (selecting({keys.ZONE_LABEL: zone} if zone else {}),)
    return PodClass(Resources(cpu, int(gib * GIB), gpus=gpus, pods=1), terms, **rest)


def drawn(seed, classes, least_cpu=50):
    random = Random(seed)
    offers = [
        offer(cpu, gib, round((cpu * 1.5e-5 + gib * 0.002) * random.uniform(1, 1.2), 2), zone=zone)
        for (cpu, gib), zone in product([(2000, 8), (4000, 8), (4000, 32), (8000, 32)], "ab")
    ]
    sizes = [(random.randrange(least_cpu, 3500), random.uniform(0.1, 12)) for _ in range(classes)]
    return {asking(*size, zone=random.choice(["", "", "a", "b"])): random.randint(1, 20) for size in sizes}, offers


def fillings(host, classes):
    for counts in product(*(range(host.free.cpu // pod.requests.cpu * host.takes(pod) + 1) for pod in classes)):
        if (np.array(counts) @ np.array([pod.requests for pod in classes]) <= host.free).all():
            yield counts


def test_a_pod_pays_for_the_room_that_it_strands():
    pod = asking(2100, 1)
    assert going_rates({pod: 10}, [offer(4000, 16, 0.1)]) == {pod: pytest.approx(0.1)}
    assert going_rates({pod: 10}, [offer(4000, 16, 0.1), offer(8000, 32, 0.24)]) == {pod: pytest.approx(0.08)}


def test_pods_that_complement_each_other_share_a_node():
    busy, roomy = asking(3000, 2), asking(1000, 14)
    assert sum(going_rates({busy: 5, roomy: 5}, [offer(4000, 16, 0.1)]).values()) == pytest.approx(0.1)


def test_a_pod_that_no_offer_takes_is_worth_nothing():
    usual, huge, elsewhere = asking(1000, 1), asking(9000, 1), asking(1000, 1, zone="z")
    offers = [offer(4000, 16, 0.1), offer(16000, 64, 0.01, taints=[Taint("team")])]
    rates = going_rates({usual: 4, huge: 1, elsewhere: 1}, offers)
    assert rates == {usual: pytest.approx(0.025), huge: 0, elsewhere: 0}
    assert going_rates({huge: 1}, offers) == going_rates({huge: 1}, []) == {huge: 0}
    assert going_rates({}, offers) == {}


def test_a_pod_pays_for_its_zone_and_its_devices():
    anywhere, pinned, device = asking(1000, 1), asking(1000, 1, zone="b"), asking(100, 1, extras=(("a.io/chip", 1),))
    offers = [offer(4000, 16, 0.1), offer(4000, 16, 0.2, zone="b"), offer(4000, 16, 1, extras={"a.io/chip": 2})]
    rates = going_rates({anywhere: 40, pinned: 8, device: 2}, offers)
    assert [rates[anywhere], rates[pinned], rates[device]] == pytest.approx([0.025, 0.05, 0.4625], rel=0.01)


@pytest.mark.parametrize("cpu", [20, 200])
def test_a_small_pod_is_not_free_for_fitting_into_gaps(cpu):
    small = asking(cpu, 0.01)
    rate = going_rates({asking(2100, 1): 100, small: 3}, [offer(4000, 16, 0.1)])[small]
    assert rate == pytest.approx(0.1 * cpu / 4000, rel=0.25)


def test_a_pod_that_asks_for_nothing_still_has_a_price():
    idle = asking(0, 0)
    assert 0 < going_rates({asking(1000, 1): 8, idle: 1}, [offer(4000, 16, 0.1)])[idle] <= 0.1 / 110


@pytest.mark.parametrize("seed", range(12))
def test_the_rates_add_up_to_the_cheapest_fleet_of_every_possible_filling(seed):
    demand, offers = drawn(seed, 3, least_cpu=700)
    columns = [(price, counts) for host, price in offers for counts in fillings(host, list(demand))]
    prices, counts = (np.array(each, dtype=float) for each in zip(*columns, strict=True))
    whole = Program(np.array(list(demand.values()), dtype=float))
    whole.add(prices, np.inf, np.broadcast_to(np.arange(3), counts.shape), counts)
    rates = going_rates(demand, offers)
    # Pods that ride free in the LP are charged a little all the same.
    assert 0.99 <= sum(rates[pod] * count for pod, count in demand.items()) / whole.solve()[0] <= 1.05


@pytest.mark.parametrize("classes", [12, 150])
def test_a_pod_that_asks_more_is_worth_no_less(classes):
    rates = going_rates(*drawn(1, classes))
    pairs = [
        (less, more)
        for less, more in product(rates, repeat=2)
        if less.requests.fits_in(more.requests) and less.node_terms in (((),), more.node_terms)
    ]
    assert len(pairs) > classes
    assert all(rates[less] <= rates[more] + 1e-12 for less, more in pairs)


@pytest.mark.parametrize("classes", [12, 150])
def test_the_order_of_the_input_and_the_hosts_names_change_nothing(classes):
    demand, offers = drawn(2, classes)
    expected = going_rates(demand, offers)
    pod_values.cache_clear()
    renamed = [(host.named(str(number)), price) for number, (host, price) in enumerate(reversed(offers))]
    assert going_rates(dict(reversed(demand.items())), renamed) == expected
