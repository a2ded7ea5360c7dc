"""What the containers run: the autoscaler's release, and the arguments of both."""

import re
from collections.abc import Mapping

from eks_spot.manifests.objects import PRICE_FOLDER, PRICE_KEY
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.settings import Mode, Preset

AUTOSCALER_RELEASES = {"1.32": "1.32.7", "1.33": "1.33.6", "1.34": "1.34.5", "1.35": "1.35.2", "1.36": "1.36.1"}
"""By Kubernetes version. The autoscaler embeds that version's scheduler, so the minors must match."""


def autoscaler_image(kubernetes_version: str) -> str:
    if kubernetes_version not in AUTOSCALER_RELEASES:
        raise BadInput(
            f"kubernetes_version is {kubernetes_version!r}, and this release knows a Cluster Autoscaler only for "
            f"{listed(AUTOSCALER_RELEASES)}; give autoscaler_image with a v{kubernetes_version} tag"
        )
    return f"registry.k8s.io/autoscaling/cluster-autoscaler:v{AUTOSCALER_RELEASES[kubernetes_version]}"


def autoscaler_args(
    cluster: str, mode: Mode, max_nodes_total: int, extra: Mapping[str, str], quotas: bool = False
) -> list[str]:
    flags = {
        "cloud-provider": "aws",
        "namespace": keys.NAMESPACE,
        "node-group-auto-discovery": f"asg:tag={keys.ENABLED_TAG},{keys.cluster_tag(cluster)}",
        "expander": "priority,least-waste",
        "max-nodes-total": str(max_nodes_total),
    }
    if quotas:
        flags |= {"capacity-quotas-enabled": "true"}
    if mode is Mode.ON:
        # Together these confine it to empty nodes. Utilisation thresholds would not.
        flags |= {"max-drain-parallelism": "0", "max-bulk-soft-taint-count": "0"}
        # Time for the scaler to rank the groups for a new pod.
        flags |= {"new-pod-scale-up-delay": "5s"}
    if taken := sorted(flags.keys() & extra.keys()):
        raise BadInput(f"flags has {taken[0]!r}, which eks-spot sets itself; leave it out")
    return [_literal(f"--{name}={value}") for name, value in (flags | dict(sorted(extra.items()))).items()]


def checked_flags(flags: object, mode: Mode) -> dict[str, str]:
    if not isinstance(flags, Mapping):
        raise BadInput(f'flags is {flags!r}; give names and values, as in {{"scale-down-unneeded-time": "5m"}}')
    checked = {}
    for written, value in flags.items():
        if not re.fullmatch(r"[a-z][a-z0-9-]*", name := str(written).removeprefix("--")) or not isinstance(value, str):
            raise BadInput(f"flags has {written!r}: {value!r}; give a flag's name, and its value as a string")
        checked[name] = value
    # It refuses a flag of its own now, not once the cluster has a name.
    autoscaler_args("", mode, 0, checked, quotas=True)
    return checked


def scaler_args(
    cluster: str,
    mode: Mode,
    preset: Preset,
    settings: Mapping[str, str],
    autoscaler_namespace: str | None = None,
    queue_url: str | None = None,
    mounts_prices: bool = False,
) -> list[str]:
    """With a namespace, for a scaler that runs apart from the autoscaler in that namespace."""
    apart = ["--standalone", f"--autoscaler-namespace={autoscaler_namespace}"] if autoscaler_namespace else []
    written = [_literal(f"--set={name}={value}") for name, value in settings.items()]
    return [
        "run",
        f"--cluster={cluster}",
        f"--mode={mode}",
        f"--preset={preset}",
        f"--listen=$(POD_IP):{keys.SCALER_PORT}",
        *([f"--queue={queue_url}"] if queue_url else []),
        *([f"--prices={PRICE_FOLDER}/{PRICE_KEY}"] if mounts_prices else []),
        *written,
        *apart,
    ]


def _literal(argument: str) -> str:
    # The kubelet would take $(NAME) for a variable.
    return argument.replace("$", "$$")
