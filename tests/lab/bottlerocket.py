"""What a Bottlerocket machine makes of its user data. It shares no code with the product."""

import re
import tomllib
from ipaddress import IPv4Address

from tests.lab.nodeadm import Kubelet, WouldNotJoin, check_labels

DATA_DISK = "/dev/xvdb"


def read_user_data(text):
    """As nodeadm.read_user_data. The service range is the /16 of which the DNS address would be the tenth."""
    try:
        settings = tomllib.loads(text)["settings"]["kubernetes"]
    except (tomllib.TOMLDecodeError, KeyError) as error:
        raise WouldNotJoin(f"the user data has no settings.kubernetes: {error}") from error
    config = {"maxPods": settings["max-pods"], "kubeReserved": settings.get("kube-reserved", {})}
    kubelet = Kubelet(dict(settings.get("node-labels", {})), config=config)
    for key, values in settings.get("node-taints", {}).items():
        for value in [values] if isinstance(values, str) else values:
            if not (match := re.fullmatch(r"(?P<value>[\w.-]*):(?P<effect>\w+)", value)):
                raise WouldNotJoin(f"Bottlerocket refuses the taint {value}")
            kubelet.taints.append({"key": key, **match.groupdict()})
    check_labels(kubelet)
    cluster = {
        "name": settings["cluster-name"],
        "apiServerEndpoint": settings["api-server"],
        "certificateAuthority": settings["cluster-certificate"],
        "cidr": f"{IPv4Address(settings['cluster-dns-ip']) - 10}/16",
    }
    return cluster, kubelet
