"""Whole workloads for the builders: their pods, and the objects that go with them."""

from tests.builders import ZONE, pod
from tests.scaler import objects


def deployment(app, replicas, *args, **spec):
    return [objects.deployed_pod(app, *args, **spec) for _ in range(replicas)], objects.deployment(app, replicas)


def stateful_set(app, zones=(ZONE, ZONE), *args, **spec):
    """A replica in each of the zones, with a volume of its own."""
    claims = {f"{app}-data-{number}": zone for number, zone in enumerate(zones)}
    held = [pod(app, *args, owner="StatefulSet", volumes=objects.mounting(claim), **spec) for claim in claims]
    return held, [each for claim, zone in claims.items() for each in objects.volume(claim, zone)]


def load_balancer(app):
    return objects.in_shop("Service", app, spec={"type": "LoadBalancer", "selector": {"app": app}})
