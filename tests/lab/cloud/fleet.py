"""Auto Scaling at run time: groups' instances launch, fail and end. Groups and instances have moto's attributes."""

import time
import uuid
from collections import defaultdict
from datetime import UTC, datetime

from tests.lab.cloud.replies import Refused, xml_reply

_NO_CAPACITY = "Could not launch Spot Instances. UnfulfillableCapacity - Unable to fulfill capacity."
_PENDING_SECONDS, _TERMINATING_SECONDS, _RETRY_SECONDS = 2, 3, 60


class Fleet:
    ACTIONS = ("DescribeScalingActivities", "SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup")

    def __init__(self, market, groups, new_instance):
        """`groups` gives them by name. `new_instance` makes a Pending one from a group, an id, a type and a zone."""
        self.has_capacity = lambda group_name: True
        self.launches = []
        """The group and instance id of each, in order."""
        self.raises = []
        """The group of each request for more, and how many more."""
        self.terminations = []
        self._market, self._groups, self._new_instance = market, groups, new_instance
        self._activities = defaultdict(list)
        self._next_try = defaultdict(float)

    def answer(self, query):
        action = query["Action"]
        try:
            return xml_reply({f"{action}Response": {f"{action}Result": getattr(self, action)(query)}})
        except Refused as refusal:
            return refusal.reply()

    def DescribeScalingActivities(self, query):
        return {"Activities": self._activities[query["AutoScalingGroupName"]][::-1][:100]}

    def SetDesiredCapacity(self, query):
        group = self._groups().get(query["AutoScalingGroupName"])
        if group is None:
            raise Refused("AutoScalingGroup name not found")
        if not group.min_size <= (desired := int(query["DesiredCapacity"])) <= group.max_size:
            raise Refused(f"New SetDesiredCapacity value {desired} is outside the group's limits")
        if desired > group.desired_capacity:
            self.raises.append((group.name, desired - group.desired_capacity))
        group.desired_capacity, self._next_try[group.name] = desired, 0
        return {}

    def TerminateInstanceInAutoScalingGroup(self, query):
        running = (state for group in self._groups().values() for state in live(group))
        found = [state for state in running if state.instance_id == query["InstanceId"]]
        if not found:
            raise Refused(f"Instance Id not found - No managed instance found for instance ID: {query['InstanceId']}")
        group = found[0].auto_scaling_group
        if found[0].lifecycle_state == "Pending":
            raise Refused("Activity is in progress", "ScalingActivityInProgress")
        if query["ShouldDecrementDesiredCapacity"] == "true":
            if group.desired_capacity <= group.min_size:
                raise Refused("Currently, desiredSize equals minSize.")
            group.desired_capacity -= 1
        return {"Activity": self._terminate(found[0])}

    def reconcile(self):
        now = time.monotonic()
        for group in self._groups().values():
            for state in list(group.instance_states):
                if state.lifecycle_state == "Pending" and now > state.since + _PENDING_SECONDS:
                    state.lifecycle_state = "InService"
                    state.protected_from_scale_in = group.new_instances_protected_from_scale_in
                elif state.lifecycle_state == "Terminating" and now > state.since + _TERMINATING_SECONDS:
                    group.instance_states.remove(state)
            missing = group.desired_capacity - len(live(group))
            for state in [each for each in live(group) if not each.protected_from_scale_in][: max(0, -missing)]:
                self._terminate(state)
            if missing > 0 and now >= self._next_try[group.name]:
                self._launch(group, missing)

    def _launch(self, group, count):
        if not self.has_capacity(group.name):
            self._record(group, "Launching a new EC2 instance", StatusCode="Failed", StatusMessage=_NO_CAPACITY)
            self._next_try[group.name] = time.monotonic() + _RETRY_SECONDS
            return
        for _ in range(count):
            zones = [state.availability_zone for state in live(group)]
            zone = min(sorted(group.availability_zones), key=zones.count)
            state = self._new_instance(group, f"i-{uuid.uuid4().hex[:17]}", self._type_to_launch(group, zone), zone)
            state.since = time.monotonic()
            group.instance_states.append(state)
            self.launches.append((group.name, state.instance_id))
            self._record(group, f"Launching a new EC2 instance: {state.instance_id}")

    def _type_to_launch(self, group, zone):
        types = [each["InstanceType"] for each in group.mixed_instances_policy["LaunchTemplate"]["Overrides"]]
        distribution = group.mixed_instances_policy["InstancesDistribution"]
        if int(distribution.get("OnDemandPercentageAboveBaseCapacity", 100)):
            lowest = distribution.get("OnDemandAllocationStrategy") == "lowest-price"
            return min(types, key=self._market.on_demand) if lowest else types[0]
        by_price = sorted(types, key=lambda name: self._market.spot(name, zone))
        # price-capacity-optimized takes a cheap pool, but need not take the cheapest.
        return by_price[0 if distribution.get("SpotAllocationStrategy") == "lowest-price" else len(types) // 4]

    def _terminate(self, state):
        state.lifecycle_state, state.since = "Terminating", time.monotonic()
        self.terminations.append(state.instance_id)
        return self._record(state.auto_scaling_group, f"Terminating EC2 instance: {state.instance_id}")

    def _record(self, group, description, **outcome):
        activity = {
            "ActivityId": uuid.uuid4(),
            "AutoScalingGroupName": group.name,
            "Description": description,
            "Cause": description,
            "StartTime": datetime.now(UTC),
            "StatusCode": "Successful",
            **outcome,
        }
        self._activities[group.name].append(activity)
        return activity


def live(group):
    return [state for state in group.instance_states if state.lifecycle_state != "Terminating"]
