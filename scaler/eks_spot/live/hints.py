"""What a kubeconfig's context gives away of the EKS cluster behind it."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from eks_spot.kube.kubeconfig import Context
from eks_spot.model.regions import REGION

_REGION = rf"(?P<region>{REGION})"
_NAME = r"(?P<name>[\w-]+)"
_ENTRY_NAMES = (
    re.compile(rf"arn:[\w-]+:eks:{_REGION}:\d+:cluster/{_NAME}"),
    re.compile(rf"{_NAME}\.{_REGION}\.eksctl\.io"),
)
_ENDPOINT = re.compile(rf"\.{_REGION}\.(?:eks\.amazonaws\.com|api\.aws|api\.amazonwebservices\.com)")


class Hints(NamedTuple):
    """Each is empty if unknown."""

    cluster: str
    region: str
    profile: str


def hints_of(context: Context) -> Hints:
    plugin = context.user.exec
    words = [part for word in (plugin and plugin.args) or () for part in word.split("=", 1)]
    environment = {each.name: each.value for each in (plugin and plugin.env) or ()}
    entry = next(filter(None, (pattern.fullmatch(context.cluster_entry) for pattern in _ENTRY_NAMES)), None)
    place = _ENDPOINT.search(context.server.server) or entry
    return Hints(
        cluster=_option(words, "--cluster-name", "--cluster-id", "-i") or (entry["name"] if entry else ""),
        region=place["region"] if place else _option(words, "--region"),
        profile=_option(words, "--profile") or environment.get("AWS_PROFILE", ""),
    )


def _option(words: Sequence[str], *names: str) -> str:
    return next((value for name, value in pairwise(words) if name in names), "")
