"""Loads a cluster straight into etcd. That is quick, and objects keep their age and status, so no kubelet is needed."""

from collections.abc import Iterable, Sequence
from itertools import islice

import httpx2
import msgspec

from benchmarks.documents import Document
from benchmarks.footprint.bulk import filled_out
from tests.lab.control_plane import ControlPlane
from tests.lab.programs import wait_for

_MOST_A_TRANSACTION = 100  # etcd takes up to 128 writes and 1.5 MB


def load(plane: ControlPlane, items: Sequence[Document], _scoring: str) -> None:
    """In place of the light lab's own loading. It starts only etcd and the API server."""
    plane.start_api_server()
    for namespace in {"default", *(item["metadata"].get("namespace", "default") for item in items)}:
        if not plane.get(f"/api/v1/namespaces/{namespace}"):
            plane.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
        plane.create(f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": "default"}})
    put(plane, items)


def put(plane: ControlPlane, items: Iterable[Document]) -> None:
    """Creates or overwrites them, and returns once the API server's cache has the last of each kind."""
    # The control plane tells only the API server where etcd is.
    flags = dict(flag.split("=", 1) for flag in plane.programs["kube-apiserver"].args[1:])
    items, last = iter(items), {}
    with httpx2.Client(base_url=flags["--etcd-servers"], trust_env=False, timeout=120) as etcd:
        while batch := list(islice(items, _MOST_A_TRANSACTION)):
            writes = [{"requestPut": {"key": _key(item), "value": _value(item)}} for item in batch]
            reply = etcd.post("/v3/kv/txn", content=msgspec.json.encode({"success": writes}))  # bytes go as base64
            revision = reply.raise_for_status().json()["header"]["revision"]
            last |= {item["kind"]: (item, revision) for item in batch}
    for kind, (item, revision) in last.items():
        path = f"{plane.collection_of(item)}/{item['metadata']['name']}?resourceVersion={revision}"
        wait_for(f"the API server to hold every {kind}", lambda path=path: plane.api.get(path).is_success, 600)


def _key(item: Document) -> bytes:
    kind, metadata = item["kind"], item["metadata"]
    collection = {"Node": "minions", "Service": "services/specs"}.get(kind, f"{kind.lower()}s")
    return "/".join(filter(None, ["/registry", collection, metadata.get("namespace"), metadata["name"]])).encode()


def _value(item: Document) -> bytes:
    """The API server writes protobuf, but reads JSON too."""
    if item["kind"] == "Service":
        item = {**item, "spec": {**item["spec"], "clusterIP": "None"}}  # nothing has allotted it an address
    return msgspec.json.encode(filled_out(item))
