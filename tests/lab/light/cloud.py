"""Auto Scaling alone, on loopback, holding a snapshot's groups. It knows each caller by its access key."""

import logging
import re
import threading
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from werkzeug.serving import make_server
from werkzeug.wrappers import Request

from eks_spot.model import keys
from tests.lab.cloud.fleet import Fleet, live
from tests.lab.cloud.replies import Refused

SCALER, AUTOSCALER = "scaler", "autoscaler"
"""The callers' access key ids."""


class Call(NamedTuple):
    caller: str
    action: str
    query: dict


@dataclass(eq=False)
class Instance:
    auto_scaling_group: "Group"
    instance_id: str
    instance_type: str
    availability_zone: str
    lifecycle_state: str = "Pending"
    protected_from_scale_in: bool = False
    since: float = 0

    def described(self):
        return {
            "InstanceId": self.instance_id,
            "InstanceType": self.instance_type,
            "AvailabilityZone": self.availability_zone,
            "LifecycleState": self.lifecycle_state,
            "HealthStatus": "Healthy",
            "ProtectedFromScaleIn": self.protected_from_scale_in,
        }


class Group:
    def __init__(self, description, cluster):
        self._description = description
        self.name, self.availability_zones = description["AutoScalingGroupName"], description["AvailabilityZones"]
        self.min_size, self.max_size = description["MinSize"], description["MaxSize"]
        self.desired_capacity = description["DesiredCapacity"]
        self.mixed_instances_policy = description["MixedInstancesPolicy"]
        self.mixed_instances_policy["LaunchTemplate"].setdefault(
            "LaunchTemplateSpecification", {"LaunchTemplateName": self.name, "Version": "1"}
        )
        self.new_instances_protected_from_scale_in = description.get("NewInstancesProtectedFromScaleIn", True)
        # All of a snapshot's groups are its cluster's, whether or not they say so.
        self.tags = {keys.ENABLED_TAG: "true", keys.cluster_tag(cluster): "owned"}
        self.tags |= {tag["Key"]: tag.get("Value", "") for tag in description.get("Tags", [])}
        self.instance_states = [
            Instance(
                self,
                each["InstanceId"],
                each["InstanceType"],
                each["AvailabilityZone"],
                each.get("LifecycleState", "InService"),
                each.get("ProtectedFromScaleIn", True),
            )
            for each in description.get("Instances", [])
        ]

    def described(self):
        return {
            **self._description,
            "DesiredCapacity": self.desired_capacity,
            "NewInstancesProtectedFromScaleIn": self.new_instances_protected_from_scale_in,
            "Instances": [each.described() for each in self.instance_states],
            "Tags": [{"Key": key, "Value": value} for key, value in self.tags.items()],
        }


class Cloud(Fleet):
    def __init__(self, snapshot):
        self.groups = {each["AutoScalingGroupName"]: Group(each, snapshot.cluster) for each in snapshot.groups}
        super().__init__(snapshot.market, lambda: self.groups, Instance)
        self.lock = threading.RLock()
        self.calls = []
        """Those that were not intercepted, refused ones included."""
        self.added_by = Counter()
        """How many more instances each caller has asked for."""
        self.intercept = lambda call: None
        """Runs before each call, under the lock. A reply that it returns is sent in place of the true one."""
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, Request.application(self._serve), threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def instances(self):
        """Those that are not being terminated."""
        with self.lock:
            return [instance for group in self.groups.values() for instance in live(group)]

    def cost(self):
        """Dollars an hour."""
        return sum(map(self._price, self.instances()))

    def carry_out(self, call):
        with self.lock:
            self.calls.append(call)
            if call.action not in (*self.ACTIONS, "DescribeAutoScalingGroups"):
                return Refused(f"The light lab does not serve {call.action}", "InvalidAction").reply()
            earlier = len(self.raises)
            reply = self.answer({**call.query, "Action": call.action})
            self.added_by[call.caller] += sum(count for _, count in self.raises[earlier:])
            return reply

    def DescribeAutoScalingGroups(self, query):
        names = _members(query, "AutoScalingGroupNames")
        found = [group for group in self.groups.values() if not names or group.name in names]
        for prefix in (key.removesuffix(".Name") for key in query if re.fullmatch(r"Filters\.member\.\d+\.Name", key)):
            name, values = query[f"{prefix}.Name"], _members(query, f"{prefix}.Values")
            found = [group for group in found if _passes(group.tags, name, values)]
        start = int(query.get("NextToken", 0))
        end = start + int(query.get("MaxRecords", 50))
        more = {"NextToken": end} if end < len(found) else {}
        return {"AutoScalingGroups": [group.described() for group in found[start:end]], **more}

    def _serve(self, request):
        caller = re.search(r"Credential=([^/]+)/", request.headers.get("Authorization", ""))
        query = request.form.to_dict()
        call = Call(caller[1] if caller else "", query.pop("Action", request.path), query)
        with self.lock:
            return self.intercept(call) or self.carry_out(call)

    def _price(self, instance):
        distribution = instance.auto_scaling_group.mixed_instances_policy["InstancesDistribution"]
        if distribution.get("OnDemandPercentageAboveBaseCapacity", 100):
            return self._market.on_demand(instance.instance_type)
        return self._market.spot(instance.instance_type, instance.availability_zone)


def _members(query, name):
    return {value for key, value in query.items() if key.startswith(f"{name}.member.")}


def _passes(tags, name, values):
    if name.startswith("tag:"):
        return tags.get(name.removeprefix("tag:")) in values
    return bool(values & {"tag-key": {*tags}, "tag-value": {*tags.values()}}[name])
