"""The objects in which the scaler and the autoscaler speak of themselves."""

import json
from datetime import timedelta

import yaml

from eks_spot.model import keys
from tests.builders import NOW


def system_map(name, **data):
    return {"kind": "ConfigMap", "metadata": {"namespace": keys.NAMESPACE, "name": name}, "data": data}


def autoscaler_status(age=10, **backoffs):
    groups = [
        {"name": name, "scaleUp": {"status": "Backoff", "backoffInfo": {"errorMessage": why}}}
        for name, why in backoffs.items()
    ]
    at = f"{NOW - timedelta(seconds=age):%Y-%m-%d %H:%M:%S} +0000 UTC"
    text = yaml.safe_dump({"time": at, "autoscalerStatus": "Running", "nodeGroups": groups})
    return system_map(keys.AUTOSCALER_STATUS_CONFIG_MAP, status=text)


def lease(age=2, holder="scaler-1", **bulletin):
    """With no age, as it is declared before any scaler has run."""
    annotations = {"eks-spot/bulletin": json.dumps(bulletin)} if bulletin else {}
    spec = {"holderIdentity": holder, "renewTime": (NOW - timedelta(seconds=age)).isoformat()} if age else {}
    metadata = {"namespace": keys.NAMESPACE, "name": keys.SCALER_LEASE, "annotations": annotations}
    return {"kind": "Lease", "metadata": metadata, "spec": spec}
