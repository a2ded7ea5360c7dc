"""Seeded random neighbourhoods: a few nodes with their pods and volumes, and probe pods to be tried on each node.

Each has namespaces and topology keys of its own, so many can share one cluster and not affect each other.
Sizes come from a coarse grid, give or take one unit, so that sums often land on a limit or just past it.
"""

import random

ZONE, REGION, HOSTNAME = "topology.kubernetes.io/zone", "topology.kubernetes.io/region", "kubernetes.io/hostname"
OLDER_ZONE, EBS_ZONE = "failure-domain.beta.kubernetes.io/zone", "topology.ebs.csi.aws.com/zone"
EBS, OTHER_DRIVER = "ebs.csi.aws.com", "disks.example.com"
DEVICE, GPU, HUGE_PAGES = "example.com/device", "nvidia.com/gpu", "hugepages-2Mi"
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
RUNTIME_CLASS = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "sandbox"},
    "handler": "sandbox",
    "overhead": {"podFixed": {"cpu": "500m", "memory": "256Mi"}},
}
MIB = 2**20
_APPS, _TRACKS, _TEAMS = ("web", "db"), ("stable", "canary"), ("red", "blue")
_ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
_EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
_THEMES = ("sizes", "devices", "nodes", "taints", "attracts", "repels", "spreads", "ports", "volumes")
_WEIGHTS = (3, 1, 2, 1, 3, 3, 4, 2, 3)


def manifest(kind, name, namespace=None, *, api="v1", labels=None, annotations=None, **rest):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": api, "kind": kind, "metadata": {key: each for key, each in metadata.items() if each}, **rest}


class Dice(random.Random):
    """The parts of a pod or a node that need no neighbours."""

    def chance(self, odds):
        return self.random() < odds

    def some(self, choices, least=1, most=2):
        return self.sample(list(choices), self.randint(least, min(most, len(choices))))

    def maybe(self, odds, **fields):
        return {name: value for name, value in fields.items() if self.chance(odds)}

    def node_labels(self):
        cores = self.choice(["2", "4", "8", "08", "1_6", "many"])
        return self.maybe(0.75, disk=self.choice(["ssd", "hdd", ""]), cores=cores)

    def taints(self):
        return [
            {"key": key, "value": self.choice(["", "yes"]), "effect": self.choice(_EFFECTS)}
            for key in self.some(["dedicated", "special"])
        ]

    def toleration(self):
        key, effect = self.choice(["dedicated", "special"]), self.maybe(0.5, effect=self.choice(_EFFECTS))
        by_value = {"key": key, "value": self.choice(["", "yes"]), **self.maybe(0.5, operator="Equal")}
        by_key = [{"key": each, "operator": "Exists"} for each in (key, key, CORDON["key"], "")]
        return self.choice([by_value, by_value, *by_key]) | effect

    def requirement(self, key, values):
        operator = self.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        return {"key": key, "operator": operator, **({"values": self.some(values)} if "In" in operator else {})}

    def node_requirement(self):
        by_number = {"key": "cores", "operator": self.choice(["Gt", "Lt"]), "values": [self.choice("248")]}
        return self.choice([by_number, self.requirement("disk", ["ssd", "hdd", ""]), self.requirement(ZONE, _ZONES)])

    def amounts(self, most):
        cpu, memory = (self.randint(0, most) * step + self.choice([0, 0, 0, 1]) for step in (250, 256 * MIB))
        return self.maybe(0.8, cpu=self.choice([f"{cpu}m", str(cpu / 1000)]), memory=str(memory))

    def container(self, name, most, **rest):
        amounts = self.amounts(most)
        if self.chance(0.2):
            return {"name": f"limited-{name}", "image": "app", "resources": {"limits": amounts}, **rest}
        limits = self.maybe(0.2, limits={"cpu": "2"} if "cpu" in amounts else {})
        return {"name": name, "image": "app", "resources": {"requests": amounts, **limits}, **rest}

    def sized_spec(self):
        spec = {"containers": [self.container(f"main-{number}", 2) for number in range(self.randint(1, 2))]}
        spec["initContainers"] = [
            self.container(f"sidecar-{number}", 2, restartPolicy="Always")
            if self.chance(0.5)
            else self.container(f"init-{number}", 5)
            for number in range(self.choice([0, 0, 1, 2, 3]))
        ]
        if self.chance(0.2):
            # The pod's own amounts may not be less than its containers' together.
            spec = {"containers": [{"name": "main", "image": "app", "resources": {"requests": {"cpu": "250m"}}}]}
            whole = self.maybe(0.8, cpu=f"{self.randint(1, 6) * 250}m", memory=f"{self.randint(1, 6) * 256}Mi")
            spec["resources"] = {self.choice(["requests", "limits"]): whole}
        return spec

    def devices(self):
        count = self.randint(1, 2)
        amounts = {DEVICE: count, GPU: count, HUGE_PAGES: f"{count * 2}Mi", "ephemeral-storage": f"{count}Gi"}
        limits = {name: amounts[name] for name in self.some(amounts)}
        # Huge pages are only allowed beside CPU or memory.
        return {"name": "devices", "image": "app", "resources": {"limits": limits, "requests": {"cpu": "0"}}}


class Neighbourhood:
    """`objects` are in the order of their creation. What only a later call can set is in the other attributes."""

    def __init__(self, seed, number, probes):
        self._dice = dice = Dice(f"{seed}/{number}")
        self.name = f"n{number}"
        self.objects, self.statuses, self.relabelled, self.deleted = [], {}, {}, []
        self._themes = set(dice.choices(_THEMES, _WEIGHTS, k=dice.randint(1, 3)))
        self._namespaces = [f"{self.name}-home", f"{self.name}-away"]
        self._keys = [f"{self.name}.example.com/{each}" for each in ("zone", "rack", "host")]
        self._claims = {namespace: [] for namespace in self._namespaces}
        self.nodes = [f"{self.name}-node-{each}" for each in range(dice.randint(3, 5))]
        for namespace in self._namespaces:
            self.objects.append(manifest("Namespace", namespace, labels=dice.maybe(0.8, team=dice.choice(_TEAMS))))
            self.objects.append(manifest("ServiceAccount", "default", namespace))
        for node in self.nodes:
            self._add_node(node)
        self.probes = [f"{self.name}-probe-{each}" for each in range(probes)]
        for probe in self.probes:
            self._add_probe(probe)

    def _add_node(self, name):
        dice, zone = self._dice, self._dice.choice(_ZONES)
        labels = {HOSTNAME: f"host-{name}", **dice.node_labels()}
        if dice.chance(0.95):
            labels |= {ZONE: zone, REGION: "us-east-1", **dice.maybe(0.5, **{OLDER_ZONE: zone})}
            labels |= dice.maybe(0.85, **{EBS_ZONE: zone})
        labels |= dice.maybe(0.92, **dict(zip(self._keys, [zone, dice.choice(["top", ""]), name], strict=True)))
        tainted = dice.chance(0.6 if "taints" in self._themes else 0.2 if "spreads" in self._themes else 0.03)
        spec = {"taints": dice.taints() if tainted else []}
        if dice.chance(0.06):
            spec = {"unschedulable": True, "taints": [*spec["taints"], CORDON]}
        held = dice.randint(0, 4 if "spreads" in self._themes else 3)
        steps = [held * 2 + dice.randint(3, 8) if "sizes" in self._themes else 64 for _ in range(2)]
        allocatable = {
            "cpu": f"{steps[0] * 250}m",
            "memory": f"{steps[1] * 256}Mi",
            "pods": held + dice.choice([0, 1, 1, *[20] * 17]),
            **dice.maybe(0.9, **{DEVICE: dice.randint(1, 4), GPU: dice.randint(1, 4)}),
            **dice.maybe(0.9, **{HUGE_PAGES: f"{dice.randint(1, 4) * 2}Mi", "ephemeral-storage": "3Gi"}),
        }
        self.objects.append(manifest("Node", name, labels=labels, spec=spec, status={"allocatable": allocatable}))
        if "volumes" in self._themes:
            self._add_drivers(name)
        for number in range(held):
            self._add_resident(f"{name}-pod-{number}", name)

    def _add_drivers(self, node):
        dice = self._dice
        drivers = [
            {"name": name, "nodeID": node, **dice.maybe(0.9, allocatable={"count": dice.randint(0, 4)})}
            for name in (EBS, OTHER_DRIVER)
        ]
        migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
        spec = {"drivers": drivers}
        self.objects.append(manifest("CSINode", node, api="storage.k8s.io/v1", annotations=migrated, spec=spec))
        if dice.chance(0.4):
            self._attach(self._new_claim(self._namespaces[0]), node)

    def _add_resident(self, name, node):
        dice = self._dice
        odds = {"sizes": 0.6, "devices": 0.5, "repels": 0.3, "attracts": 0.1, "ports": 0.7, "volumes": 0.6}
        pod = self._pod(name, [theme for theme, each in odds.items() if theme in self._themes and dice.chance(each)])
        pod["spec"]["nodeName"] = node
        claims = [each["persistentVolumeClaim"]["claimName"] for each in pod["spec"].get("volumes", [])]
        for claim in claims:
            if dice.chance(0.7):
                self._attach(claim, node)
        self.objects.append(pod)
        if dice.chance(0.05):
            self.statuses[name] = {"phase": dice.choice(["Succeeded", "Failed"])}
        elif "sizes" in self._themes and dice.chance(0.5):
            self.statuses[name] = self._resizing(pod["spec"])
        # The old pod of a move also holds its ReadWriteOncePod claim to the end, and the move waits for that.
        elif dice.chance(0.2) and not any(claim.endswith("readwriteoncepod") for claim in claims):
            self.deleted.append(name)
        elif dice.chance(0.3):
            self.relabelled[name] = {"track": dice.choice([*_TRACKS, None])}

    def _resizing(self, spec):
        dice = self._dice

        def status(container):
            sizes = {"allocatedResources": dice.amounts(3), "resources": {"requests": dice.amounts(3)}}
            return {"name": container["name"], "image": "app", **sizes}

        sidecars = [each for each in spec.get("initContainers", []) if "restartPolicy" in each]
        pending = {"type": "PodResizePending", "status": "True", "reason": dice.choice(["Deferred", "Infeasible"])}
        return {
            "phase": "Running",
            "containerStatuses": [status(each) for each in spec["containers"]],
            "initContainerStatuses": [status(each) for each in sidecars],
            **dice.maybe(0.3, conditions=[pending]),
        }

    def _add_probe(self, name):
        dice = self._dice
        themes = {theme for theme in sorted(self._themes) if dice.chance(0.75)}
        if "spreads" in themes:
            themes |= {theme for theme in ("nodes", "taints", "volumes") if dice.chance(0.25)}
        self.objects.append(self._pod(name, themes))

    def _pod(self, name, themes):
        dice = self._dice
        (namespace,) = dice.choices(self._namespaces, (4, 1))
        labels = {"app": dice.choice([*_APPS, "web"]), **dice.maybe(0.8, track=dice.choice(_TRACKS))}
        spec = {"containers": [{"name": "main", "image": "app"}]}
        if "sizes" in themes:
            spec = dice.sized_spec() | dice.maybe(0.2, runtimeClassName="sandbox")
        if "devices" in themes and "resources" not in spec:
            spec.setdefault(dice.choice(["containers", "containers", "initContainers"]), []).append(dice.devices())
        spec["affinity"] = affinity = {}
        if "nodes" in themes:
            spec |= dice.maybe(0.2, nodeSelector={"disk": dice.choice(["ssd", "hdd", ""])})
            terms = [self._node_term() for _ in range(dice.randint(1, 2))]
            affinity |= dice.maybe(0.9, nodeAffinity={REQUIRED: {"nodeSelectorTerms": terms}})
        if "taints" in themes:
            spec["tolerations"] = [dice.toleration() for _ in range(dice.randint(1, 3))]
        # Affinity on the shared hostname key would look for its first pod in other neighbourhoods too.
        for theme, field, keys in (
            ("attracts", "podAffinity", self._keys),
            ("repels", "podAntiAffinity", [*self._keys, HOSTNAME]),
        ):
            if theme in themes:
                affinity[field] = {REQUIRED: [self._pod_term(key) for key in dice.some(keys, 1, dice.randint(1, 2))]}
        if "spreads" in themes:
            spec["topologySpreadConstraints"] = [self._spread(key) for key in dice.some(self._keys)]
            # The policies only matter for a pod that shuns some domains and not others.
            shunned = {"key": self._keys[2], "operator": "NotIn", "values": dice.some(self.nodes)}
            affinity |= dice.maybe(
                0.4, nodeAffinity={REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [shunned]}]}}
            )
        if "ports" in themes:
            self._add_port(spec)
        if "volumes" in themes:
            claims = dict.fromkeys(self._claim(namespace) for _ in range(dice.choice([1, 1, 2])))
            spec["volumes"] = [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claims]
        return manifest("Pod", name, namespace, labels=labels, spec=spec)

    def _node_term(self):
        dice = self._dice
        by_name = {
            "key": "metadata.name",
            "operator": dice.choice(["In", "NotIn"]),
            "values": [dice.choice(self.nodes)],
        }
        expressions = [dice.node_requirement() for _ in range(dice.choice([1, 1, 2]))]
        return dice.maybe(0.85, matchExpressions=expressions) | dice.maybe(0.25, matchFields=[by_name])

    def _pod_selector(self, *by_own_labels):
        dice = self._dice
        by_label = {"matchLabels": {"app": dice.choice([*_APPS, "web"])}}
        selector = dice.choice([*[by_label] * 6, *[{"matchExpressions": [dice.requirement("app", _APPS)]}] * 2, {}])
        own = dice.maybe(0.35, **{dice.choice(by_own_labels): ["track"]})
        return {"labelSelector": selector, **own} if dice.chance(0.97) else {}

    def _pod_term(self, key):
        dice = self._dice
        by_team = dice.choice(
            [{}, {"matchLabels": {"team": "red"}}, {"matchExpressions": [dice.requirement("team", _TEAMS)]}]
        )
        return {
            "topologyKey": key,
            **self._pod_selector("matchLabelKeys", "mismatchLabelKeys"),
            **dice.maybe(0.25, namespaces=dice.some(self._namespaces), namespaceSelector=by_team),
        }

    def _spread(self, key):
        dice = self._dice
        affinity, taints = dice.choices(["Honor", "Ignore"], k=2)
        hard = {"whenUnsatisfiable": "DoNotSchedule", **dice.maybe(0.3, minDomains=dice.randint(2, 4))}
        return {
            "topologyKey": key,
            "maxSkew": dice.choice([1, 1, 1, 2]),
            **(hard if dice.chance(0.9) else {"whenUnsatisfiable": "ScheduleAnyway"}),
            **self._pod_selector("matchLabelKeys"),
            **dice.maybe(0.8, nodeAffinityPolicy=affinity, nodeTaintsPolicy=taints),
        }

    def _add_port(self, spec):
        dice, number = self._dice, self._dice.choice([80, 80, 80, 80, 443])
        port = {"containerPort": number, **dice.maybe(0.4, protocol=dice.choice(["TCP", "UDP", "SCTP"]))}
        if dice.chance(0.25):
            spec["hostNetwork"] = True
        elif dice.chance(0.9):
            port |= {"hostPort": number, **dice.maybe(0.8, hostIP=f"127.0.0.{dice.randint(1, 3)}")}
        name = dice.choice(["listener", "listener", "listening-sidecar", "listening-init"])
        prefix = "host-networked-" if "hostNetwork" in spec else ""
        container = {"name": prefix + name, "image": "app", "ports": [port]}
        container |= {"restartPolicy": "Always"} if "sidecar" in name else {}
        spec.setdefault("containers" if name == "listener" else "initContainers", []).append(container)

    def _claim(self, namespace):
        known = self._claims[namespace]
        return self._dice.choice(known[:4]) if known and self._dice.chance(0.4) else self._new_claim(namespace)

    def _new_claim(self, namespace):
        """It is bound to a volume of the same name."""
        dice = self._dice
        mode = dice.choice(["ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadWriteMany"])
        name, zones = f"{namespace}-{len(self._claims[namespace])}-{mode.lower()}", dice.some(_ZONES, 1, 3)
        self._claims[namespace].append(name)
        sources = [{"csi": {"driver": driver, "volumeHandle": name}} for driver in (EBS, EBS, EBS, OTHER_DRIVER)]
        source = dice.choice([*sources, {"awsElasticBlockStore": {"volumeID": f"vol-{name}"}}])
        terms = [{"matchExpressions": [{"key": dice.choice([ZONE, EBS_ZONE]), "operator": "In", "values": zones}]}]
        labels = dice.maybe(0.15, **{dice.choice([ZONE, OLDER_ZONE]): "__".join(zones)})
        size = {"storage": "1Gi"}
        volume = {"accessModes": [mode], "capacity": size, "claimRef": {"namespace": namespace, "name": name}, **source}
        volume |= dice.maybe(0.4, nodeAffinity={"required": {"nodeSelectorTerms": terms}})
        claim = {"accessModes": [mode], "resources": {"requests": size}, "volumeName": name}
        bound = {"pv.kubernetes.io/bind-completed": "yes"}
        self.objects.append(manifest("PersistentVolume", name, labels=labels, spec=volume))
        self.objects.append(manifest("PersistentVolumeClaim", name, namespace, annotations=bound, spec=claim))
        return name

    def _attach(self, volume, node):
        known = {(each["kind"], each["metadata"]["name"]): each for each in self.objects}
        if ("VolumeAttachment", name := f"{volume}-{node}") not in known:
            driver = known["PersistentVolume", volume]["spec"].get("csi", {"driver": EBS})["driver"]
            spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": volume}}
            self.objects.append(manifest("VolumeAttachment", name, api="storage.k8s.io/v1", spec=spec))
