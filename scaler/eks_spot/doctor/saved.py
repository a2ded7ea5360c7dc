"""The evidence in a snapshot. It needs no prices."""

from pathlib import Path

from eks_spot.doctor import records
from eks_spot.doctor.by_hand import examination_by_hand
from eks_spot.doctor.evidence import JUDGED_KINDS, Evidence, Objects, seen_groups
from eks_spot.doctor.examination import EXAMINATION_FILE, VERSION, Examination
from eks_spot.files import reading
from eks_spot.kube import wire
from eks_spot.kube.lease import StoredLease
from eks_spot.kube.objects import KINDS
from eks_spot.listing import Item, read_items
from eks_spot.model import keys
from eks_spot.snapshot import layout


def saved_evidence(folder: Path) -> Evidence:
    header, now = layout.read_header(folder)
    with reading(listing := layout.find(folder, *layout.CLUSTER_NAMES)):
        objects, config_maps, leases = _read_listing(listing)
    cluster = objects.cluster()
    stored = _stored_examination(folder)
    with layout.group_descriptions(folder) as reply:
        described = reply["AutoScalingGroups"]
        groups = seen_groups([*(stored.other_groups if stored else ()), *described], cluster)
    with reading(listing):
        examination = stored or examination_by_hand(listing, config_maps, leases, cluster, groups, now)
        # The listing has the last word, so that a change can be tried out in it.
        named = (each for each in config_maps if each.metadata.name == keys.PRIORITY_CONFIG_MAP)
        maps = [records.priority_map_of(each.as_a(wire.ConfigMap)) for each in named]
    examination.priority_maps = list({each.namespace: each for each in (*examination.priority_maps, *maps)}.values())
    return Evidence(
        now=now,
        name=header.cluster,
        region=header.region,
        examination=examination,
        cluster=cluster,
        seen_groups=groups,
        exemptions=objects.exemptions,
    )


def _stored_examination(folder: Path) -> Examination | None:
    if not layout.present(folder, EXAMINATION_FILE):
        return None
    with reading(path := layout.find(folder, EXAMINATION_FILE)):
        examination = layout.read_versioned(path, Examination, VERSION)
        seen_groups(examination.other_groups, Objects().cluster())  # so that a mistake in them names this file
        return examination


def _read_listing(path: Path) -> tuple[Objects, list[Item], list[StoredLease]]:
    objects, config_maps, leases = Objects(), [], []
    for item in read_items(path):
        kind, metadata = item.kind, item.metadata
        with reading(f"{item.kind} {metadata.name}"):
            if kind == "ConfigMap":
                config_maps.append(item)
            elif kind == "Lease" and metadata.name == keys.SCALER_LEASE:
                leases.append(item.as_a(StoredLease, strict=False))
            elif kind in JUDGED_KINDS:
                objects.add(kind, item.as_a(KINDS[kind].wire_type, strict=False))
    return objects, config_maps, leases
