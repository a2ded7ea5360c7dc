"""Auto Scaling with a snapshot's groups, and a queue of its events. It knows each caller by its access key."""

import json
import logging
import re
import threading
import time
import zlib
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

from werkzeug.serving import make_server
from werkzeug.wrappers import Request

from eks_spot import manifests
from eks_spot.model import keys
from eks_spot.model.settings import Mode
from tests.lab.cloud import events
from tests.lab.cloud.fleet import Fleet, live
from tests.lab.cloud.replies import Refused
from tests.lab.iam.calls import access_key_of
from tests.lab.iam.gate import Gate
from tests.lab.light.queue import Queue
from tests.lab.light.templates import Templates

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
    launch_template: dict | None = None
    health_status: str = "Healthy"
    since: float = 0

    def __post_init__(self):
        # An instance shows the number that $Latest or $Default stood for.
        template = self.launch_template or self.auto_scaling_group.launch_template
        self.launch_template = {**template, "Version": str(_version_number(template))}

    def described(self):
        return {
            "InstanceId": self.instance_id,
            "InstanceType": self.instance_type,
            "AvailabilityZone": self.availability_zone,
            "LifecycleState": self.lifecycle_state,
            "HealthStatus": self.health_status,
            "LaunchTemplate": self.launch_template,
            "ProtectedFromScaleIn": self.protected_from_scale_in,
        }


class Group:
    def __init__(self, description, cluster):
        self._description = description
        self.name, self.availability_zones = description["AutoScalingGroupName"], description["AvailabilityZones"]
        self.min_size, self.max_size = description["MinSize"], description["MaxSize"]
        self.desired_capacity = description["DesiredCapacity"]
        self.mixed_instances_policy = description["MixedInstancesPolicy"]
        self.launch_template = self.mixed_instances_policy["LaunchTemplate"].setdefault(
            "LaunchTemplateSpecification",
            {"LaunchTemplateId": f"lt-{zlib.crc32(self.name.encode()):017x}", "LaunchTemplateName": self.name},
        )
        self.launch_template.setdefault("Version", "1")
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
                each.get("LaunchTemplate"),
            )
            for each in description.get("Instances", [])
        ]

    @property
    def is_on_demand(self):
        return bool(
            self.mixed_instances_policy["InstancesDistribution"].get("OnDemandPercentageAboveBaseCapacity", 100)
        )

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
        self._snapshot, self.groups = snapshot, groups_of(snapshot)
        super().__init__(snapshot.market, lambda: self.groups, Instance)
        self.lock = threading.RLock()
        self.calls = []
        """Those that IAM allowed and that were not intercepted, failed ones included."""
        self.added_by = Counter()
        """How many more instances each caller has asked for."""
        self.intercept = lambda call: None
        """Runs before each call, under the lock. A reply that it returns is sent in place of the true one."""
        self.boot_seconds = 0
        """From a launch to its Node's joining, which is never before the instance is in service."""
        self.joins = lambda group_name: True
        """Asked once for each new instance, when it has booted."""
        self.templates = Templates()
        self.other_services = {}
        """By action, functions from a request's fields to a reply."""
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, Request.application(self._serve), threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.queue = Queue(f"{self.url}/{events.ACCOUNT}/{snapshot.cluster}-events")
        self.publish = self.queue.send
        self.gate = Gate(lambda: [(group, group.tags) for group in self.groups.values()])
        queue_arn = f"arn:aws:sqs:{snapshot.region}:{events.ACCOUNT}:{snapshot.cluster}-events"
        # The scaler gets the narrower of its two policies, that of one with a Deployment of its own.
        self._admit(SCALER, manifests.scaler_iam_policy(snapshot.cluster, Mode.ON, queue_arn))
        self._admit(AUTOSCALER, manifests.iam_policy(snapshot.cluster, Mode.OFF))
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self.queue.end_polls()
        self._server.shutdown()
        self._server.server_close()

    def reset(self):
        """Back to the snapshot's groups, with no message, call, hook or interruption outstanding."""
        with self.lock:
            self.groups = groups_of(self._snapshot)
            self.queue.end_polls()
            self.queue.purge()
            for record in (self.calls, self._activities, self._waits, self._deadlines, self.died_at):
                record.clear()

    def instances(self):
        """Those that are not being terminated."""
        with self.lock:
            return [instance for group in self.groups.values() for instance in live(group)]

    def cost(self):
        """Dollars an hour."""
        return sum(map(self._price, self.instances()))

    def instance(self, instance_id):
        with self.lock:
            every = (each for group in self.groups.values() for each in group.instance_states)
            return {each.instance_id: each for each in every}[instance_id]

    def add_termination_hook(self, seconds=keys.TERMINATION_HOOK_SECONDS):
        self.termination_hooks = lambda group_name: {keys.TERMINATION_HOOK: seconds}

    def new_template_version(self, *group_names, like=None, tags=None):
        """For those groups or all; instances keep theirs. It has a new image, or that of the version it is `like`."""
        with self.lock:
            for name in group_names or self.groups:
                template = self.groups[name].launch_template
                known = [template, *(each.launch_template for each in self.groups[name].instance_states)]
                template["Version"] = str(number := max(map(_version_number, known)) + 1)
                self.templates.add(template["LaunchTemplateId"], number, like, tags or {})

    def interrupt(self, instance_id, seconds_left=events.WARNING_SECONDS):
        """Returns the deadline. The warning is dated two minutes before it, as if it had been read late."""
        deadline = round(time.time() + seconds_left)  # an event's time has no fraction
        with self.lock:
            self.publish(events.interruption_warning(self.instance(instance_id), deadline - events.WARNING_SECONDS))
            self.reclaim(instance_id, deadline)
        return deadline

    def recommend_rebalance(self, instance_id):
        self.publish(events.rebalance_recommendation(self.instance(instance_id)))

    def schedule_change(
        self, instance_id, seconds_left=14 * 86_400, code="AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED", status="upcoming"
    ):
        """Only the Health event: nothing happens to the machine."""
        self.publish(events.scheduled_change(self.instance(instance_id), time.time() + seconds_left, code, status))

    def carry_out(self, call):
        self.calls.append(call)
        if call.action in Queue.ACTIONS:
            return self.queue.answer(call.action, call.query)
        if call.action in self.other_services:
            return self.other_services[call.action](call.query)
        with self.lock:
            if call.action == "DescribeLaunchTemplateVersions":
                return self.templates.describe_versions(call.query)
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

    def _admit(self, caller, policy):
        self.gate.admit(caller, f"arn:aws:iam::{events.ACCOUNT}:role/{caller}", lambda: [policy])

    def _serve(self, request):
        with self.lock:
            if refusal := self.gate.refusal_of(request):
                return refusal
        target = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
        query = json.loads(request.get_data()) if target else request.form.to_dict()
        call = Call(access_key_of(request) or "", target or query.pop("Action", request.path), query)
        with self.lock:
            reply = self.intercept(call)
            if not reply and call.action not in (*Queue.ACTIONS, *self.other_services):
                reply = self.carry_out(call)
        return reply or self.carry_out(call)

    def _price(self, instance):
        if instance.auto_scaling_group.is_on_demand:
            return self._market.on_demand(instance.instance_type)
        return self._market.spot(instance.instance_type, instance.availability_zone)


def groups_of(snapshot):
    return {each["AutoScalingGroupName"]: Group(deepcopy(each), snapshot.cluster) for each in snapshot.groups}


def _version_number(template):
    return int(template["Version"]) if str(template.get("Version")).isdigit() else 1


def _members(query, name):
    return {value for key, value in query.items() if key.startswith(f"{name}.member.")}


def _passes(tags, name, values):
    if name.startswith("tag:"):
        return tags.get(name.removeprefix("tag:")) in values
    return bool(values & {"tag-key": {*tags}, "tag-value": {*tags.values()}}[name])
