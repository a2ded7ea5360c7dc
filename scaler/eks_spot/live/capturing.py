"""All that a plan rests on, read from a live cluster."""

import logging
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from eks_spot.aws.discovery import Description, describe_groups, every_description
from eks_spot.aws.group_descriptions import read_groups
from eks_spot.aws.outlines import read_outlines
from eks_spot.conditions.default_groups import general_pool
from eks_spot.kube import wire
from eks_spot.kube.autoscaler_report import read_report
from eks_spot.live.connection import Connection
from eks_spot.live.objects import config_maps, planned_objects, saved_json, scalers_lease
from eks_spot.model import keys
from eks_spot.model.groups import Group, Market
from eks_spot.price_source import price_source
from eks_spot.snapshot import Capture

log = logging.getLogger(__name__)


def capture(connection: Connection, price_file: Path | None = None) -> Capture:
    api, session = connection.api, connection.session
    prices_of = price_source(session, price_file)
    maps = list(config_maps(api))
    groups = live_groups(connection, maps)
    if not groups:
        log.warning(
            "No Auto Scaling group in %s has the tags %s and %s, or is in the autoscaler's status; "
            "check --cluster, --region and --profile",
            *(connection.region, keys.ENABLED_TAG, keys.cluster_tag(connection.cluster)),
        )
    # Before the objects, which should be as fresh as can be.
    prices = prices_of(_to_price(groups), time.time())
    instances = {each["InstanceId"] for group in groups for each in group.get("Instances", ())}
    items, nodes = [], set()
    for kind, item in planned_objects(api):
        items.append(saved_json(kind, item))
        if isinstance(item, wire.Node):
            nodes.add(item.instance_id)
    if instances and nodes and instances.isdisjoint(nodes):
        log.warning("No instance of %s's groups is a node here; check --cluster and --profile", connection.cluster)
    items += [
        *(saved_json("ConfigMap", each) for each in maps),
        *(saved_json("Lease", each) for each in scalers_lease(api)),
    ]
    return Capture(
        now=time.time(), cluster=connection.cluster, region=connection.region, items=items, groups=groups, prices=prices
    )


def live_groups(connection: Connection, maps: Iterable[wire.ConfigMap] | None = None) -> list[Description]:
    named = _groups_named_in(config_maps(connection.api) if maps is None else maps)
    return describe_groups(connection.session, connection.cluster, every_description(connection.session), named)


def _groups_named_in(maps: Iterable[wire.ConfigMap]) -> set[str]:
    statuses = (each for each in maps if each.metadata.name == keys.AUTOSCALER_STATUS_CONFIG_MAP)
    reports = filter(None, (read_report(text) for each in statuses for text in each.data.values()))
    return {name for report in reports for name in report.groups}


def _to_price(descriptions: Sequence[Description]) -> list[Group]:
    """As if all were spot, since some markets are yet to be told; and the general pool, for --as-installed."""
    reply = {"AutoScalingGroups": descriptions}
    groups, outlines = read_groups(reply), read_outlines(reply)
    as_spot = [replace(each, types=each.types or outlines[each.name].types, market=Market.SPOT) for each in groups]
    return [*as_spot, *(general_pool(groups[0].zones[:1]) if groups else ())]
