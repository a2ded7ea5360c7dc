"""Reaching a cluster and its AWS account, as kubectl and the AWS CLI would."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from eks_spot.aws.discovery import cluster_name_of
from eks_spot.aws.session import Session, check_credentials, new_session
from eks_spot.kube import wire
from eks_spot.kube.api import Api
from eks_spot.kube.kubeconfig import find_context
from eks_spot.kube.objects import KINDS, read_node
from eks_spot.live.hints import hints_of
from eks_spot.model import keys
from eks_spot.model.errors import BadInput


@dataclass(frozen=True, slots=True)
class Connection:
    api: Api
    session: Session
    cluster: str
    """Its name in EKS, and in its groups' tags."""
    region: str


def connect(
    *,
    context: str | None = None,
    kubeconfig: Path | None = None,
    cluster: str | None = None,
    profile: str | None = None,
    region: str | None = None,
) -> Connection:
    """Fails within seconds unless both answer. What is not given comes from the kubeconfig, or from the nodes."""
    chosen = find_context(context, kubeconfig)
    api, hints = Api.reached(chosen, profile), hints_of(chosen)
    nodes = [read_node(node) for node in next(api.pages(KINDS["Node"].path, wire.Node))[0]]
    regions = Counter(filter(None, (node.labels.get(keys.REGION_LABEL) for node in nodes)))
    # The cluster's own region goes before the environment's, in which its groups could not be.
    region = region or hints.region or max(regions, key=regions.__getitem__, default=None)
    is_signed_in = any(os.environ.get(name) for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_ACCESS_KEY_ID"))
    session = new_session(profile or (None if is_signed_in else hints.profile or None), region)
    check_credentials(session)
    name = cluster or hints.cluster or cluster_name_of(session, [node.instance_id for node in nodes])
    if not name:
        where = f"context {chosen.name!r}, or by the tags of its nodes' groups in {session.region_name}"
        raise BadInput(f"the cluster's name cannot be told by {where}; give --cluster, or another --profile")
    return Connection(api, session, name, session.region_name)
