"""The cluster and the settings that a run starts from."""

from dataclasses import replace

import msgspec

from eks_spot.model import keys
from eks_spot.model.windows import Windows
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.scoring import Scoring
from eks_spot.sim import Simulation
from tests.builders import BALANCED, CALM, EAGER, ZONE, budget, daemon_set, group, node, pod, snapshot
from tests.scaler.apps import deployment, load_balancer, stateful_set
from tests.scaler.objects import HOST, ZONE_KEY, apart_from, spread

_SIZES = {"small": ("1930m", 0.04), "medium": ("3920m", 0.08), "big": ("7910m", 0.16)}


def random_simulation(draw):
    """Also returns the workloads that are yet to be deployed, with their replicas."""
    zones = draw.choice([[ZONE], [ZONE], [ZONE, "us-east-1b"]])
    sizes = list(_SIZES) if len(zones) == 1 else ["small", "big"]
    groups = [_group(draw, size, zone) for zone in zones for size in sizes]
    nodes = [
        node(f"n{number}", draw.choice([*groups, groups[-1]]), labels={HOST: f"n{number}"})
        for number in range(draw.randint(2, 5))
    ]
    apps = [_app(draw, f"app{number}", zones) for number in range(draw.randint(3, 6))]
    held = [*(each for pods, _ in apps for each in pods), pod("report", "300m", owner="Job")]
    if draw.random() < 0.15:
        held.append(draw.choice([pod("bare", owner=None), pod("cache", volumes=[{"name": "d", "emptyDir": {}}])]))
    objects = [each for _, objects in apps for each in objects]
    if draw.random() < 0.5:
        tolerations = draw.choice([[], [{"operator": "Exists"}]])
        objects.append(daemon_set("agent", {"requests": {"cpu": "100m"}}, tolerations=tolerations))
    simulation = Simulation(snapshot(*nodes, groups=groups, pending=held, objects=objects), _settings(draw))
    _set_pace(draw, simulation)
    kubernetes = simulation.kubernetes
    later = [each for each in kubernetes.workloads.values() if each.parent and draw.random() < 0.2]
    for workload in later:
        kubernetes.workloads[workload.id] = msgspec.structs.replace(workload, replicas=0)
    _scatter(draw, kubernetes, {workload.id for workload in later})
    return simulation, later


def _group(draw, size, zone):
    (cpu, price), name = _SIZES[size], f"{size}-{zone[-1]}"
    prices = {f"{name}.{kind}": price * draw.uniform(0.7, 1.3) for kind in "xy"[: draw.randint(1, 2)]}
    return group(name, cpu, prices, zone=zone)


def _app(draw, app, zones):
    cpu = f"{draw.choice([100, 250, 500, 900])}m"
    rules = [
        {},
        apart_from(app),
        spread(app, draw.choice([ZONE_KEY, HOST]), draw.choice(["DoNotSchedule", "ScheduleAnyway"])),
        {"annotations": {keys.SAFE_TO_EVICT: "false"}},
    ]
    (spec,) = draw.choices(rules, [20, 3, 6, 1])
    if draw.random() < 0.15:
        held, objects = stateful_set(app, draw.choices(zones, k=draw.randint(1, 3)), cpu, **spec)
    else:
        held, objects = deployment(app, draw.choice([1, 1, 1, 2, 2, 3, 5]), cpu, **spec)
    if draw.random() < 0.3:
        objects.append(budget(app, allowed=0 if len(held) == 1 or draw.random() < 0.15 else 1))
    if draw.random() < 0.06:
        objects.append(load_balancer(app))
    return held, objects


def _settings(draw):
    settings = replace(
        draw.choice([EAGER, EAGER, BALANCED, CALM]),
        backoff_seconds=draw.choice([30, 600]),
        drain_timeout_seconds=draw.choice([120, 600]),
        launch_timeout_seconds=draw.choice([180, 600]),
        load_balancer_wait_seconds=draw.choice([30, 300]),
    )
    if draw.random() < 0.3:
        settings = replace(settings, max_nodes_per_move=draw.randint(1, 2))
    if draw.random() < 0.15:
        # A run begins at midnight.
        settings = replace(settings, windows=Windows.parse(f"23:00-00:{draw.randint(11, 14)}"))
    return settings


def _set_pace(draw, simulation):
    kubernetes, cloud = simulation.kubernetes, simulation.cloud
    kubernetes.scoring = draw.choice(list(Scoring))
    kubernetes.start_seconds = draw.choice([2, 20, 60, 60, 200] if simulation.settings.windows.windows else [2, 20, 60])
    kubernetes.stop_seconds, kubernetes.detach_seconds = draw.choice([1, 5, 30]), draw.choice([5, 60])
    cloud.pending_seconds, cloud.shutdown_seconds = 15, draw.choice([10, 30, 90])
    cloud.has_hooks, simulation.autoscaler_loop.counts_others_requests = draw.random() < 0.7, draw.random() < 0.5
    simulation.autoscaler.unneeded_seconds = draw.choice([60, 120, 600])
    simulation.autoscaler_loop.cache_seconds, simulation.autoscaler_loop.cleans_up = 60, True


def _scatter(draw, kubernetes, undeployed):
    """Puts each pod on any node that takes it. Those that none takes start as Pending."""
    layout, pods = Layout(kubernetes.cluster()), list(kubernetes.pods.values())
    kubernetes.pods.clear()
    for each in pods:
        if each.owner in undeployed or each.finishes:
            continue
        if room := layout.feasible(each, kubernetes.nodes):
            placed = kubernetes.pods[each.uid] = msgspec.structs.replace(each, node=draw.choice(room))
            layout.place(placed, placed.node)
            kubernetes.attachments += kubernetes.attachments_of(placed)
        else:
            kubernetes.create(each)
