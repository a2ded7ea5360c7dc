"""Prices in the forms that AWS gives them, to the scaler or through its command line."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

LINUX_SPOT = ("Linux/UNIX", "Linux/UNIX (Amazon VPC)")
LINUX_ON_DEMAND = {
    "operatingSystem": "Linux",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
    "tenancy": "Shared",
}
# A reservation that stands empty is billed at the price on demand.
_SAME_PRICE = ("capacitystatus", "UnusedCapacityReservation")


class _Product(Struct):
    attributes: dict[str, str] = {}


class _Dimension(Struct, rename="camel"):
    price_per_unit: dict[str, float]


class _Term(Struct, rename="camel"):
    price_dimensions: dict[str, _Dimension]
    effective_date: str = ""


class _Terms(Struct, rename="pascal"):
    on_demand: dict[str, _Term] = {}


class PriceListItem(Struct):
    product: _Product
    terms: _Terms = msgspec.field(default_factory=_Terms)

    @staticmethod
    def parse(text: str | msgspec.Raw) -> "PriceListItem":
        return msgspec.json.decode(text, type=PriceListItem, strict=False)

    @property
    def region(self) -> str:
        return self.product.attributes.get("regionCode", "")

    def linux_prices(self) -> Iterator[tuple[str, float, str]]:
        """The type, its price on demand, and since when. None for a disk, another system or a dedicated host."""
        attributes = self.product.attributes
        others = {
            (key, attributes[key]) for key, value in LINUX_ON_DEMAND.items() if attributes.get(key, value) != value
        }
        if (instance_type := attributes.get("instanceType")) and others <= {_SAME_PRICE}:
            for term in self.terms.on_demand.values():
                for dimension in term.price_dimensions.values():
                    # China's regions are priced in yuan, for spot too, so the two still compare.
                    for price in filter(None, dimension.price_per_unit.values()):
                        yield instance_type, price, term.effective_date
