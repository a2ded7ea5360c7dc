"""The CapacityQuota, by which the autoscaler keeps a pool within its limits."""

import re
from enum import StrEnum

from eks_spot.manifests.objects import Manifest, new_object
from eks_spot.model import keys
from eks_spot.model.names import short_hash

QUOTA_GROUP, QUOTAS = "autoscaling.x-k8s.io", "capacityquotas"
# Autoscaler 1.36 reads the first, and 1.37 the second. They are alike, so the API server converts between them.
# Objects stay on the first, which every known definition serves: Pulumi would take another version for another object.
_VERSIONS = ("v1alpha1", "v1beta1")
_FIRST_MINOR = 36


class Quotas(StrEnum):
    INSTALL = "install"
    PRESENT = "present"
    """The cluster has the definition already."""
    OFF = "off"


def has_quotas(kubernetes_version: str, image: str) -> bool:
    """The image's tag decides, if it names a release: an older autoscaler would not start with the flag."""
    tagged = re.search(r":v?1\.(\d\d)\b[^/]*$", image.partition("@")[0])
    return int(tagged[1] if tagged else kubernetes_version.split(".")[1]) >= _FIRST_MINOR


def quota(pool: str, resources: object) -> Manifest:
    name = pool.lower().replace("_", "-")
    if name != pool:
        # No pool's name has a dot.
        name += f".{short_hash(pool)}"
    spec = {"selector": {"matchLabels": {keys.POOL_LABEL: pool}}, "limits": {"resources": resources}}
    return new_object(f"{QUOTA_GROUP}/{_VERSIONS[0]}", "CapacityQuota", f"eks-spot-{name}", keys.AUTOSCALER, spec=spec)


def quota_definition() -> Manifest:
    version = {"served": True, "schema": {"openAPIV3Schema": _schema()}, "subresources": {"status": {}}}
    spec = {
        "group": QUOTA_GROUP,
        "scope": "Cluster",
        "names": {"kind": "CapacityQuota", "plural": QUOTAS, "singular": "capacityquota"},
        "versions": [{"name": name, "storage": name == _VERSIONS[0], **version} for name in _VERSIONS],
    }
    return new_object(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{QUOTAS}.{QUOTA_GROUP}", keys.AUTOSCALER, spec=spec
    )


def _schema() -> Manifest:
    """Strict in the spec, since one quota that the autoscaler cannot decode would stop all its scale-ups."""
    text = {"type": "string"}
    amount = {"x-kubernetes-int-or-string": True, "minimum": 0, "pattern": "^[0-9]+([kMGTP]|[KMGTP]i)?$"}
    requirement = _having("key", "operator", key=text, operator=text, values={"type": "array", "items": text})
    selector = _having(matchLabels=_map_of(text), matchExpressions={"type": "array", "items": requirement})
    spec = _having("limits", selector=selector, limits=_having("resources", resources=_map_of(amount)))
    return _having("spec", spec=spec, status={"type": "object", "x-kubernetes-preserve-unknown-fields": True})


def _having(*required: str, **properties: object) -> Manifest:
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def _map_of(values: object) -> Manifest:
    return {"type": "object", "additionalProperties": values}
