"""Made-up prices, served as EC2 and the Price List API serve theirs."""

import json
from datetime import UTC, datetime

from moto.ec2.models.instance_types import INSTANCE_TYPES

from tests.lab.cloud.backends import REGION
from tests.lab.cloud.replies import json_reply, xml_reply

ZONES = [f"{REGION}{letter}" for letter in "abcdf"]
_SPOT_PAGE, _PRICE_LIST_PAGE = 200, 100


class Market:
    def __init__(self):
        self.spot_share = lambda instance_type, zone: 0.4
        """Of the on-demand price."""

    def on_demand(self, instance_type):
        facts = INSTANCE_TYPES[instance_type]
        gpus = sum(gpu["Count"] for gpu in facts.get("GpuInfo", {}).get("Gpus", []))
        gib = facts["MemoryInfo"]["SizeInMiB"] / 1024
        return round(0.034 * facts["VCpuInfo"]["DefaultVCpus"] + 0.0035 * gib + 0.4 * gpus, 6)

    def spot(self, instance_type, zone):
        return round(self.on_demand(instance_type) * self.spot_share(instance_type, zone), 6)

    def describe_spot_price_history(self, query):
        types = [value for key, value in query.items() if key.startswith("InstanceType.")] or list(INSTANCE_TYPES)
        records = [
            {
                "instanceType": name,
                "availabilityZone": zone,
                "productDescription": "Linux/UNIX",
                "spotPrice": f"{self.spot(name, zone):.6f}",
                "timestamp": datetime.now(UTC),
            }
            for name in types
            for zone in ZONES
        ]
        page, token = _page(records, query.get("NextToken"), _SPOT_PAGE)
        # EC2 ends with an empty token, not with none.
        result = {"spotPriceHistorySet": page, "nextToken": token}
        return xml_reply({"DescribeSpotPriceHistoryResponse": result}, item="item")

    def get_products(self, request):
        terms = {each["Field"]: each["Value"] for each in request.get("Filters", [])}
        variants = [("Linux", 1), ("Windows", 1.9)]
        items = [
            self._product(name, attributes, markup)
            for name in INSTANCE_TYPES
            for system, markup in variants
            if terms.items() <= (attributes := _attributes(name, system)).items()
        ]
        page, token = _page(items, request.get("NextToken"), _PRICE_LIST_PAGE)
        return json_reply({"FormatVersion": "aws_v1", "PriceList": page, **({"NextToken": token} if token else {})})

    def _product(self, name, attributes, markup):
        dimension = {"unit": "Hrs", "pricePerUnit": {"USD": f"{self.on_demand(name) * markup:.10f}"}}
        terms = {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": dimension}}}}
        return json.dumps({"product": {"attributes": attributes}, "terms": terms})


def _attributes(name, system):
    return {
        "instanceType": name,
        "regionCode": REGION,
        "operatingSystem": system,
        "preInstalledSw": "NA",
        "capacitystatus": "Used",
        "marketoption": "OnDemand",
        "tenancy": "Shared",
    }


def _page(items, token, size):
    start = int(token or 0)
    return items[start : start + size], str(start + size) if start + size < len(items) else ""
