"""Rewrites the package's table of instance types from DescribeInstanceTypes.

It asks the account and region that boto3's environment names; us-east-1 has the most types.
With --moto it needs no account, and reads the copy of AWS's reply that moto carries.
"""

import argparse
import csv
import os
from contextlib import nullcontext
from pathlib import Path

from moto import mock_aws
from msgspec.structs import astuple, replace

from eks_spot.aws.instance_types import describe_instance_types
from eks_spot.catalog.instance_types import TABLE, InstanceType, known_types


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moto", action="store_true")
    parser.add_argument("--output", type=Path, default=TABLE)
    options = parser.parse_args()
    os.environ.setdefault("AWS_DEFAULT_REGION", "us-east-1")
    if options.moto:
        os.environ["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"] = "true"  # moto only intercepts AWS's own addresses
    with mock_aws() if options.moto else nullcontext():
        described = list(describe_instance_types())
    # Users' resources are named after these types, so none leaves the table, and each keeps its edition.
    editions = {name: each.edition for name, each in known_types().items()}
    newest = max(editions.values()) + 1
    current = {each.name: replace(each, edition=editions.get(each.name, newest)) for each in described}
    types = sorted({**known_types(), **current}.values(), key=lambda each: (each.family, each.vcpus, each.name))
    with options.output.open("w", encoding="utf-8", newline="") as table:
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(InstanceType.__struct_fields__)
        writer.writerows([int(cell) if isinstance(cell, bool) else cell for cell in astuple(each)] for each in types)


if __name__ == "__main__":
    main()
