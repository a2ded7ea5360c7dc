import json
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

import yaml
from rich.console import Console

from eks_spot.aws.group_descriptions import read_groups
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Group
from eks_spot.model.settings import Preset, Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner import plan
from eks_spot.report.plan import cost_change
from eks_spot.report.tables import new_console, table

_SIMULATED_SECONDS = 3600


def demo() -> None:
    """Evaluate the ready stack without AWS, and consolidate a sample cluster on its groups."""
    # Imported here, or every other command would wait for the simulator to load.
    from eks_spot.sim import Simulation
    from eks_spot.sim.sample import sample_cluster

    console = new_console()
    declared = _evaluate_ready_stack()
    groups = _groups(declared)
    console.print(f"1. The ready stack declares {len(groups)} Auto Scaling groups. AWS was not called.\n", style="bold")
    _print_groups(groups, _priorities(declared), console)

    start, settings = sample_cluster(groups), Settings.of(Preset.BALANCED)
    console.print("\n2. A sample cluster on them. All prices are samples, not AWS's.\n", style="bold")
    _print_nodes(start, console)

    simulation = Simulation(start, settings)
    cost_before = simulation.cost
    simulation.run(_SIMULATED_SECONDS)
    console.print("\n3. A simulated hour under the scaler, with the balanced preset.\n", style="bold")
    steps = [(at, said) for at, said in simulation.log if said.startswith(("Starting", "Removed", "Undid"))]
    console.print(
        table(["Minute", "Scaler"], ((f"{(at - start.now) / 60:.0f}", said) for at, said in steps), ["Minute"]), ""
    )
    end = simulation.snapshot()
    _print_nodes(end, console)
    console.print()
    for kept in plan(end, settings).kept:
        if kept.node in start.cluster.node_named:
            console.print(f"Kept {kept.node}: {kept.detail}.")
    console.print(f"{cost_change(cost_before, simulation.cost)} (Sample prices.)")
    cluster = simulation.kubernetes
    console.print(
        f"Evictions: {len(cluster.evicted)}. Workloads ever left with no ready pod: {len(cluster.went_dark)}."
    )


def _evaluate_ready_stack() -> list[dict[str, Any]]:
    # In a process of its own, since nothing in this package imports Pulumi.
    done = subprocess.run([sys.executable, "-m", "pulumi_eks_spot.offline"], capture_output=True, check=False)
    if done.returncode:
        raise Unavailable(f"the ready stack could not be evaluated:\n{done.stderr.decode(errors='replace')}")
    return list(json.loads(done.stdout))


def _groups(declared: Sequence[dict[str, Any]]) -> list[Group]:
    """Read as the scaler would read them back from AWS."""
    zones = {
        f"{each['name']}-id": each["inputs"].get("availabilityZone")
        for each in declared
        if each["type"].endswith(":Subnet")
    }
    described = [
        {
            **_in_aws_case(group),
            "AutoScalingGroupName": group["name"],
            "DesiredCapacity": 0,
            "AvailabilityZones": [zones[subnet] for subnet in group["vpcZoneIdentifiers"]],
            "SuspendedProcesses": [{"ProcessName": name} for name in group["suspendedProcesses"]],
        }
        for group in (each["inputs"] for each in declared if each["type"] == "aws:autoscaling/group:Group")
    ]
    return sorted(read_groups({"AutoScalingGroups": described}), key=lambda group: group.name)


def _in_aws_case(value: Any) -> Any:
    if isinstance(value, dict):
        return {key[0].upper() + key[1:]: _in_aws_case(item) for key, item in value.items()}
    return [_in_aws_case(item) for item in value] if isinstance(value, list) else value


def _priorities(declared: Sequence[dict[str, Any]]) -> dict[int, list[str]]:
    maps = (each["inputs"].get("data", {}) for each in declared if each["type"].endswith(":ConfigMap"))
    return dict(yaml.safe_load(next(data[keys.PRIORITY_KEY] for data in maps if data)))


def _print_groups(groups: Sequence[Group], priorities: dict[int, list[str]], console: Console) -> None:
    rows = []
    for group in groups:
        priority = max(
            level for level, patterns in priorities.items() if any(re.search(each, group.name) for each in patterns)
        )
        offered = group.template.allocatable.quantities() if group.template else {}
        rows.append((group.name, priority, offered["cpu"], offered["memory"]))
    rows.sort(key=lambda row: (-row[1], int(row[2].removesuffix("m")), int(row[3].removesuffix("Mi"))))
    headers = ["Group", "Priority", "CPU", "Memory"]
    console.print(table(headers, rows, headers[1:]))


def _print_nodes(snapshot: Snapshot, console: Console) -> None:
    rows = []
    for node in snapshot.cluster.nodes:
        group, instance = snapshot.members[node.instance_id]
        pods = snapshot.cluster.pods_to_rehome(node.name)
        share = sum(pod.pod_class.requests.cpu for pod in pods) / node.allocatable.cpu
        rows.append(
            (node.name, instance.type, group.market, len(pods), f"{share:.0%}", f"{snapshot.price_of(instance.id):.4f}")
        )
    headers = ["Node", "Type", "Market", "Pods", "CPU used", "Sample $/h"]
    console.print(table(headers, rows, headers[3:]))
