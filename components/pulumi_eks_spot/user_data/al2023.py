"""Amazon Linux 2023 takes a MIME document: NodeConfig parts for nodeadm, and the others for cloud-init."""

import base64
import json
import re
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from eks_spot.catalog.node_template import NODE_CONFIG_HEAD, nodeadm_kubelet
from eks_spot.model.errors import BadInput
from pulumi_eks_spot.node_kinds import NodeKind
from pulumi_eks_spot.user_data.joining import Joining, refuse_ours, table_at

_FOR_CLOUD_INIT = {"#!": "x-shellscript", "#cloud-config": "cloud-config", "#cloud-boothook": "cloud-boothook"}
_OUR_KEYS = {
    "spec": "cluster",
    "spec.instance": "localStorage",
    "spec.kubelet": "maxPodsExpression",
    "spec.kubelet.config": "maxPods podsPerCore kubeReserved systemReserved reservedSystemCPUs evictionHard "
    "registerWithTaints",
}
_OUR_FLAGS = (
    "--node-labels --register-with-taints --max-pods --pods-per-core --kube-reserved --system-reserved "
    "--reserved-cpus --eviction-hard"
)


class _Kubelet(Struct):
    config: dict[str, Any] | None = None
    flags: list[str] | None = None


class _Containerd(Struct, rename="camel"):
    config: str | None = None
    base_runtime_spec: dict[str, Any] | None = None


class _Spec(Struct, rename="camel"):
    kubelet: _Kubelet | None = None
    containerd: _Containerd | None = None
    instance: dict[str, Any] | None = None
    feature_gates: dict[str, bool] | None = None


class _NodeConfig(Struct):
    """A value of another type makes nodeadm refuse all of the user data."""

    spec: _Spec


def user_data(kind: NodeKind, joining: Joining) -> str:
    parts = [*map(_users_part, kind.settings.user_data), _node_config_part(_node_config(kind, joining))]
    head = 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="PART"\n\n'
    return head + "".join(f"--PART\n{part}\n" for part in parts) + "--PART--\n"


def _node_config(kind: NodeKind, joining: Joining) -> dict[str, object]:
    cluster = {
        "name": joining.cluster_name,
        "apiServerEndpoint": joining.endpoint,
        "certificateAuthority": joining.certificate_authority,
        "cidr": joining.service_cidr,
    }
    kubelet = nodeadm_kubelet(kind.labels, kind.taints, kind.allocatable.pods, kind.kube_reserved)
    return {**NODE_CONFIG_HEAD, "spec": {"cluster": cluster, "kubelet": kubelet}}


def _node_config_part(document: object) -> str:
    # No line of JSON, or of base64, can be taken for the boundary.
    return f"Content-Type: application/node.eks.aws\n\n{json.dumps(document, indent=2, default=str)}\n"


def _users_part(text: str) -> str:
    for start, kind in _FOR_CLOUD_INIT.items():
        if text.startswith(start):
            encoded = base64.encodebytes(text.encode()).decode()
            return f'Content-Type: text/{kind}; charset="utf-8"\nContent-Transfer-Encoding: base64\n\n{encoded}'
    if re.match("(MIME-Version|Content-Type):", text, re.IGNORECASE):
        raise BadInput("user_data is a MIME document; give the text of each of its parts, in a list")
    if "NodeConfig" not in text:
        raise BadInput(
            "user_data has a text of no known kind; for Amazon Linux give a script that begins with #!, as in "
            "#!/bin/bash, a #cloud-config, or a document of the kind NodeConfig"
        )
    return _node_config_part(_checked_node_config(text))


def _checked_node_config(text: str) -> object:
    try:
        document = yaml.safe_load(text)
    except yaml.YAMLError as error:
        # Its own message quotes the text, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        cause = getattr(error, "problem", "it has a control character")
        raise BadInput(f"user_data has a NodeConfig that is not one YAML document; mend it{where}: {cause}") from None
    if not isinstance(document, dict) or any(document.get(key) != value for key, value in NODE_CONFIG_HEAD.items()):
        head = json.dumps(NODE_CONFIG_HEAD)
        raise BadInput(f"user_data has a NodeConfig that lacks {head}; add those, or #! to a script")
    try:
        msgspec.convert(document, _NodeConfig)
        json.dumps(document, default=str)
    except (msgspec.ValidationError, TypeError, ValueError) as error:
        raise BadInput(f"user_data has a NodeConfig with which no node would join ({error}); mend it") from None
    for path, ours in _OUR_KEYS.items():
        refuse_ours(table_at(document, path), ours.split())
    flags = str(table_at(document, "spec.kubelet").get("flags"))
    refuse_ours(re.findall("--[a-z-]+", flags.replace("_", "-")), _OUR_FLAGS.split())
    return document
