"""Whether a pod may go on a node, judged from the documents alone. It shares no code with the scaler's scheduling."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from benchmarks.documents import Document
from eks_spot.model.keys import HOSTNAME_LABEL
from eks_spot.model.resources import parse_amounts

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Placement:
    """Pods by namespace/name, and where they are."""

    def __init__(self, nodes: Iterable[Document], pods: Iterable[Document]) -> None:
        self.nodes = {node["metadata"]["name"]: node for node in nodes}
        self.pods: dict[str, Document] = {}
        self.homes: dict[str, str] = {}
        self.on: dict[str, dict[str, None]] = defaultdict(dict)
        self._asked: dict[str, Counter[str]] = defaultdict(Counter)
        self._repelling: set[str] = set()
        self._labelled: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._draining: set[str] = set()
        self._counted: dict[str, tuple[dict[str, str], set[str]]] = {}
        for pod in pods:
            self.add(pod, pod["spec"].get("nodeName", ""))

    def add(self, pod: Document, node: str) -> None:
        self.pods[key := key_of(pod)] = pod
        for label in _labels(pod).items():
            self._labelled[label].append(key)
        if any(_host_repels(pod)):
            self._repelling.add(key)
        self.put(key, node)

    def put(self, key: str, node: str) -> None:
        self.homes[key], self.on[node][key] = node, None
        self._asked[node].update(_requests(self.pods[key]))

    def lift(self, key: str) -> None:
        del self.on[node := self.homes.pop(key)][key]
        self._asked[node].subtract(_requests(self.pods[key]))

    def drain(self, names: Iterable[str]) -> None:
        """Call it after any change to the nodes."""
        self._draining, self._counted = set(names), {}

    def objections(self, key: str, name: str) -> Iterator[str]:
        """To a pod that has been lifted."""
        pod, node = self.pods[key], self.nodes[name]
        if name in self._draining or node["spec"].get("unschedulable"):
            yield "it is cordoned"
        if not may_run_on(pod["spec"], node):
            yield "its labels or taints keep the pod out"
        room = parse_amounts(node["status"]["allocatable"])
        for resource, amount in _requests(pod).items():
            if amount and self._asked[name][resource] + amount > room[resource]:
                yield f"it has too little {resource}"
        for other in self.on[name] if key in self._repelling else self._repelling.intersection(self.on[name]):
            if _repels(pod, self.pods[other]) or _repels(self.pods[other], pod):
                yield f"anti-affinity keeps the pod from {other}"
        spreads = pod["spec"].get("topologySpreadConstraints", ())
        hard = [each for each in spreads if each["whenUnsatisfiable"] == "DoNotSchedule"]
        for spread in hard:
            if not self._keeps(spread, pod, name, [each["topologyKey"] for each in hard]):
                yield f"it breaks the spread over {spread['topologyKey']}"

    def _keeps(self, spread: Document, pod: Document, name: str, every_key: list[str]) -> bool:
        domain_of, domains = self._counted_nodes(spread, pod["spec"], every_key)
        if name not in domain_of:
            return False
        selector = spread.get("labelSelector") or {}
        own = {key: _labels(pod)[key] for key in spread.get("matchLabelKeys", ()) if key in _labels(pod)}
        selector = {**selector, "matchLabels": {**selector.get("matchLabels", {}), **own}}
        label = next(iter(selector["matchLabels"].items()), None)
        counts = Counter(
            domain_of[self.homes[key]]
            for key in (self._labelled[label] if label else self.pods if selector.get("matchExpressions") else ())
            if self.homes.get(key) in domain_of
            and _namespace(other := self.pods[key]) == _namespace(pod)
            and not other["metadata"].get("deletionTimestamp")
            and _selects(selector, _labels(other))
        )
        fewest = min(counts.values()) if len(counts) == len(domains) >= spread.get("minDomains", 1) else 0
        return bool(counts[domain_of[name]] + _selects(selector, _labels(pod)) - fewest <= spread["maxSkew"])

    def _counted_nodes(self, spread: Document, spec: Document, every_key: list[str]) -> tuple[dict[str, str], set[str]]:
        key, honours_taints = spread["topologyKey"], spread.get("nodeTaintsPolicy") == "Honor"
        selecting = {} if spread.get("nodeAffinityPolicy") == "Ignore" else spec
        scope = [key, every_key, selecting.get("nodeSelector"), _node_terms(selecting)]
        scope_text = json.dumps([*scope, honours_taints and spec.get("tolerations", [])])
        if scope_text not in self._counted:
            domain_of = {
                name: labels[key]
                for name, node in self.nodes.items()
                if (labels := _node_labels(node)).keys() >= set(every_key)
                and _is_selected(selecting, node)
                and not (honours_taints and (name in self._draining or not _tolerates(spec, node)))
            }
            self._counted[scope_text] = domain_of, set(domain_of.values())
        return self._counted[scope_text]


def key_of(pod: Document) -> str:
    return f"{_namespace(pod)}/{pod['metadata']['name']}"


def may_run_on(spec: Document, node: Document) -> bool:
    return _is_selected(spec, node) and _tolerates(spec, node)


def _namespace(pod: Document) -> str:
    return str(pod["metadata"].get("namespace", "default"))


def _labels(item: Document) -> Mapping[str, str]:
    return item["metadata"].get("labels") or {}


def _node_labels(node: Document) -> Mapping[str, str]:
    return {HOSTNAME_LABEL: node["metadata"]["name"], **_labels(node)}


def _requests(pod: Document) -> Counter[str]:
    def of(container: Document) -> Counter[str]:
        resources = container.get("resources", {})
        return parse_amounts({**resources.get("limits", {}), **resources.get("requests", {})})

    running, starting = Counter[str](), Counter[str]()
    for container in pod["spec"].get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            running.update(of(container))
        else:
            starting |= running + of(container)
    for container in pod["spec"]["containers"]:
        running.update(of(container))
    asked = running | starting if starting else running
    asked.update(parse_amounts({**pod["spec"].get("overhead", {}), "pods": 1}))
    return asked


def _node_terms(spec: Document) -> list[Document]:
    return list(spec.get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED, {}).get("nodeSelectorTerms", [{}]))


def _is_selected(spec: Document, node: Document) -> bool:
    labels, fields = _node_labels(node), {"metadata.name": node["metadata"]["name"]}
    return _selects({"matchLabels": spec.get("nodeSelector", {})}, labels) and any(
        _selects(term, labels) and _selects({"matchExpressions": term.get("matchFields", ())}, fields)
        for term in _node_terms(spec)
    )


def _tolerates(spec: Document, node: Document) -> bool:
    return all(
        any(
            each.get("effect", "") in ("", taint["effect"])
            and each.get("key", "") in ("", taint["key"])
            and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
            for each in spec.get("tolerations", ())
        )
        for taint in node["spec"].get("taints", ())
        if taint["effect"] != "PreferNoSchedule"
    )


def _host_repels(pod: Document) -> Iterator[Document]:
    terms = pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(_REQUIRED, ())
    return (term for term in terms if term["topologyKey"] == HOSTNAME_LABEL and "labelSelector" in term)


def _repels(pod: Document, other: Document) -> bool:
    """Namespaces that a term picks by their labels are left out."""
    return any(
        _namespace(other) in term.get("namespaces", () if "namespaceSelector" in term else [_namespace(pod)])
        and _selects(term["labelSelector"], _labels(other))
        for term in _host_repels(pod)
    )


def _selects(selector: Document, labels: Mapping[str, str]) -> bool:
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        _meets(each["operator"], each.get("values", []), labels.get(each["key"]))
        for each in selector.get("matchExpressions", ())
    )


def _meets(operator: str, values: list[str], value: str | None) -> bool:
    if operator in ("Gt", "Lt"):
        return (
            value is not None
            and value.isdecimal()
            and (int(value) - int(values[0])) * (1 if operator == "Gt" else -1) > 0
        )
    return (value in values if operator.endswith("In") else value is not None) == (operator in ("In", "Exists"))
