"""What every object has in common, and the ConfigMaps and Leases."""

from typing import Any

from eks_spot.model import keys
from eks_spot.model.settings import Mode

Manifest = dict[str, Any]

PRICE_CONFIG_MAP, PRICE_FOLDER, PRICE_KEY = "eks-spot-prices", "/etc/eks-spot", "prices.csv"
_WITHOUT_NAMESPACE = ("Cluster", "ValidatingAdmission", "CustomResourceDefinition", "CapacityQuota")


def labels_of(app: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": app}


def new_object(
    api_version: str, kind: str, name: str, app: str, namespace: object = keys.NAMESPACE, **body: object
) -> Manifest:
    place = {} if kind.startswith(_WITHOUT_NAMESPACE) else {"namespace": namespace}
    metadata = {"name": name, **place, "labels": labels_of(app)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def records(mode: Mode) -> list[Manifest]:
    """Objects that the containers fill in. They are declared, empty, so that they go when the stack does."""
    lease = new_object("coordination.k8s.io/v1", "Lease", keys.AUTOSCALER, keys.AUTOSCALER)
    return [lease] if mode is Mode.OFF else [lease, *scaler_records(keys.AUTOSCALER)]


def scaler_records(app: str = keys.SCALER) -> list[Manifest]:
    return [
        new_object("coordination.k8s.io/v1", "Lease", keys.SCALER_LEASE, app),
        new_object("v1", "ConfigMap", keys.STATE_CONFIG_MAP, app),
    ]


def price_config_map(text: str, app: str) -> Manifest:
    return new_object("v1", "ConfigMap", PRICE_CONFIG_MAP, app, data={PRICE_KEY: text})


def priority_config_map(text: object, tiers: object) -> Manifest:
    manifest = new_object("v1", "ConfigMap", keys.PRIORITY_CONFIG_MAP, keys.AUTOSCALER, data={keys.PRIORITY_KEY: text})
    manifest["metadata"]["annotations"] = {keys.DECLARED_TIERS: tiers}
    return manifest
