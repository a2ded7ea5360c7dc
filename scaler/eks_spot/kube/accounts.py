"""What a service account may do, and the IAM role that it names. An access review is a question, and stores nothing."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from eks_spot.kube import wire
from eks_spot.kube.api import Api
from eks_spot.model import keys

_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
_AT_ONCE = 8


class Access(NamedTuple):
    verb: str
    group: str
    resource: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        resource, slash, part = self.resource.partition("/")
        words = [self.verb, f"{resource}.{self.group}".rstrip(".") + slash + part, self.name]
        return " ".join(filter(None, [*words, self.namespace and f"in {self.namespace}"]))


class _Verdict(wire.Wire):
    allowed: bool


class _Review(wire.Wire):
    status: _Verdict


def denied_to(api: Api, namespace: str, account: str, wanted: Sequence[Access]) -> list[Access]:
    user = {
        "user": f"system:serviceaccount:{namespace}:{account}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"],
    }

    def is_allowed(access: Access) -> bool:
        resource, _, subresource = access.resource.partition("/")
        asked = {**access._asdict(), "resource": resource, "subresource": subresource}
        return api.create(_REVIEWS, {"spec": {**user, "resourceAttributes": asked}}, _Review).status.allowed

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return [each for each, allowed in zip(wanted, pool.map(is_allowed, wanted), strict=True) if not allowed]


def annotated_role(api: Api, namespace: str, account: str) -> str:
    """For IRSA. Empty if it has none."""
    found = api.get(f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}", wire.Object)
    return found.metadata.annotations.get(keys.IRSA_ROLE, "")
