"""What the groups' instances cost, by pool and market. The metrics and `eks-spot status` both show these."""

from collections.abc import Iterable
from typing import NamedTuple

from eks_spot.model.groups import Group
from eks_spot.model.prices import Terms
from eks_spot.model.snapshot import Member, Snapshot


class Account(NamedTuple):
    pool: str
    market: str


class Bill(NamedTuple):
    """Dollars an hour. Instances that are booting or on their way out are billed too."""

    nodes: int = 0
    above_minimum: int = 0
    unpriced: int = 0
    compared: int = 0
    """Those that have both prices. The list cost and the discount are of these alone."""
    cost: float = 0.0
    list_cost: float = 0.0
    discount: float = 0.0


def summed(bills: Iterable[Bill]) -> Bill:
    return Bill(*map(sum, zip(*bills, strict=True)))


def account_of(group: Group) -> Account:
    return Account(group.kin, group.market or "unknown")


def bills_of(snapshot: Snapshot) -> dict[Account, Bill]:
    """The snapshot has prices as paid."""
    items: dict[Account, list[Bill]] = {}
    for group in snapshot.groups:
        own = items.setdefault(account_of(group), [])
        own.append(Bill(above_minimum=max(0, len(group.instances) - group.min_size)))
        own += (_bill(Member(group, instance), snapshot) for instance in group.instances)
    return {account: summed(items[account]) for account in sorted(items)}


def list_price_of(member: Member, snapshot: Snapshot) -> float | None:
    """On demand, with no discount. A node's disk and licences cost the same in either market."""
    undiscounted = snapshot.terms.get(member.group.name, Terms())._replace(discount=0)
    return undiscounted.applied_to(snapshot.prices.on_demand.get(member.instance.type))


def _bill(member: Member, snapshot: Snapshot) -> Bill:
    if (paid := snapshot.price_of(member.instance.id)) is None:
        return Bill(nodes=1, unpriced=1)
    if (listed := list_price_of(member, snapshot)) is None:
        return Bill(nodes=1, cost=paid)
    return Bill(nodes=1, compared=1, cost=paid, list_cost=listed, discount=listed - paid)
