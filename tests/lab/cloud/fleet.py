"""Auto Scaling at run time: groups' instances launch, fail and end. Groups and instances have moto's attributes."""

import time
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from tests.lab.cloud import events
from tests.lab.cloud.replies import Refused, xml_reply

NO_CAPACITY = (
    "Could not launch Spot Instances. UnfulfillableCapacity - Unable to fulfill capacity due to your request"
    " configuration. Please adjust your request and try again. Launching EC2 instance failed."
)
OVER_SPOT_QUOTA = (
    "Could not launch Spot Instances. MaxSpotInstanceCountExceeded - Max spot instance count exceeded."
    " Launching EC2 instance failed."
)
_PENDING_SECONDS, _TERMINATING_SECONDS, _RETRY_SECONDS = 2, 3, 60
_MOST_RECORDS = 100


class _Wait(NamedTuple):
    instance_id: str
    group: str
    hook: str
    token: str
    until: float


class Fleet:
    ACTIONS = (
        "CompleteLifecycleAction",
        "DescribeInstanceRefreshes",
        "DescribeScalingActivities",
        "SetDesiredCapacity",
        "TerminateInstanceInAutoScalingGroup",
    )

    def __init__(self, market, groups, new_instance):
        """`groups` gives them by name. `new_instance` makes a Pending one from a group, an id, a type and a zone."""
        self.has_capacity = lambda group_name: True
        self.failure_message = NO_CAPACITY
        self.termination_hooks = lambda group_name: {}
        """The heartbeat timeout of each, by its name."""
        self.pick_spot_type = lambda group_name, by_price: by_price[len(by_price) // 4]
        """For a strategy such as price-capacity-optimized, which takes a cheap pool but need not take the cheapest."""
        self.publish = lambda event: None
        """Takes what EventBridge would."""
        self.health_check_seconds = 10
        """How long a group takes to notice that a machine has died. AWS takes up to a few minutes."""
        self.launches = []
        """The group and instance id of each, in order."""
        self.launched_at, self.died_at = {}, {}
        """By instance id, in seconds since the epoch."""
        self.failed_launches = []
        """The group and time of each."""
        self.raises = []
        """The group of each request for more, and how many more."""
        self.terminations = []
        """But for those of machines that a group found dead."""
        self.hooks_completed, self.hooks_timed_out = [], []
        self._market, self._groups, self._new_instance = market, groups, new_instance
        self._activities = defaultdict(list)
        self._next_try = defaultdict(float)
        self._waits, self._deadlines = [], {}

    def answer(self, query):
        action = query["Action"]
        try:
            return xml_reply({f"{action}Response": {f"{action}Result": getattr(self, action)(query)}})
        except Refused as refusal:
            return refusal.reply()

    def CompleteLifecycleAction(self, query):
        if query.get("LifecycleActionResult") not in ("CONTINUE", "ABANDON"):
            raise Refused("LifecycleActionResult must be CONTINUE or ABANDON")
        instance_id, token = query.get("InstanceId"), query.get("LifecycleActionToken")
        for wait in self._waits:
            named = wait.token == token if token else wait.instance_id == instance_id
            if named and (wait.group, wait.hook) == (query["AutoScalingGroupName"], query["LifecycleHookName"]):
                self._waits.remove(wait)
                self.hooks_completed.append(wait.instance_id)
                return {}
        which = f"token {token}" if token else f"instance ID {instance_id}"
        raise Refused(f"No active Lifecycle Action found with {which}")

    def DescribeInstanceRefreshes(self, query):
        """Nothing in the lab can start one."""
        return {"InstanceRefreshes": []}

    def DescribeScalingActivities(self, query):
        if not 0 < (most := int(query.get("MaxRecords", _MOST_RECORDS))) <= _MOST_RECORDS:
            raise Refused(f"MaxRecords must be between 1 and {_MOST_RECORDS}")
        activities = self._activities[query["AutoScalingGroupName"]]
        end = int(query.get("NextToken", len(activities)))
        start = max(0, end - most)
        return {"Activities": activities[start:end][::-1], **({"NextToken": start} if start else {})}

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

    def reclaim(self, instance_id, at):
        """The machine dies then, whatever protects it or waits for it."""
        self._deadlines[instance_id] = at

    def reconcile(self):
        now = time.monotonic()
        self.hooks_timed_out += [wait.instance_id for wait in self._waits if wait.until <= now]
        self._waits = [wait for wait in self._waits if wait.until > now]
        for group in self._groups().values():
            for state in list(group.instance_states):
                self._check_health(state)
                self._advance(state, now)
            missing = group.desired_capacity - len(live(group))
            for state in [each for each in live(group) if not each.protected_from_scale_in][: max(0, -missing)]:
                self._terminate(state)
            if missing > 0 and now >= self._next_try[group.name]:
                self._launch(group, missing)

    def _check_health(self, state):
        key, now = state.instance_id, time.time()
        if key not in self.died_at:
            if key in self._deadlines and now >= self._deadlines[key]:
                self.died_at[key] = now
                self._announce(state, "shutting-down", "terminated")
        elif _is_live(state) and now >= self.died_at[key] + self.health_check_seconds:
            state.health_status = "Unhealthy"
            self._take_out_of_service(state)

    def _advance(self, state, now):
        group, stage = state.auto_scaling_group, state.lifecycle_state
        if stage == "Pending" and now > state.since + _PENDING_SECONDS:
            state.lifecycle_state = "InService"
            state.protected_from_scale_in = group.new_instances_protected_from_scale_in
        elif stage == "Terminating:Wait" and all(wait.instance_id != state.instance_id for wait in self._waits):
            self._shut_down(state, "Terminating:Proceed")
        elif stage in ("Terminating", "Terminating:Proceed") and now > state.since + _TERMINATING_SECONDS:
            group.instance_states.remove(state)
            if state.instance_id not in self.died_at:
                self.died_at[state.instance_id] = time.time()
                self._announce(state, "terminated")

    def _launch(self, group, count):
        if not self.has_capacity(group.name):
            description = f"Launching a new EC2 instance.  Status Reason: {self.failure_message}"
            self._record(group, description, StatusCode="Failed", StatusMessage=self.failure_message)
            self.failed_launches.append((group.name, time.time()))
            self._next_try[group.name] = time.monotonic() + _RETRY_SECONDS
            return
        for _ in range(count):
            zones = [state.availability_zone for state in live(group)]
            zone = min(sorted(group.availability_zones), key=zones.count)
            state = self._new_instance(group, f"i-{uuid.uuid4().hex[:17]}", self._type_to_launch(group, zone), zone)
            state.since = time.monotonic()
            group.instance_states.append(state)
            self.launches.append((group.name, state.instance_id))
            self.launched_at[state.instance_id] = time.time()
            self._record(group, f"Launching a new EC2 instance: {state.instance_id}")

    def _type_to_launch(self, group, zone):
        types = [each["InstanceType"] for each in group.mixed_instances_policy["LaunchTemplate"]["Overrides"]]
        distribution = group.mixed_instances_policy["InstancesDistribution"]
        if int(distribution.get("OnDemandPercentageAboveBaseCapacity", 100)):
            lowest = distribution.get("OnDemandAllocationStrategy") == "lowest-price"
            return min(types, key=self._market.on_demand) if lowest else types[0]
        by_price = sorted(types, key=lambda name: self._market.spot(name, zone))
        if distribution.get("SpotAllocationStrategy") == "lowest-price":
            return by_price[0]
        return self.pick_spot_type(group.name, by_price)

    def _terminate(self, state):
        self.terminations.append(state.instance_id)
        return self._take_out_of_service(state)

    def _take_out_of_service(self, state):
        group = state.auto_scaling_group
        if hooks := self.termination_hooks(group.name):
            state.lifecycle_state = "Terminating:Wait"
            for hook, seconds in hooks.items():
                token = str(uuid.uuid4())
                self._waits.append(_Wait(state.instance_id, group.name, hook, token, time.monotonic() + seconds))
                self.publish(events.lifecycle_action(state, hook, token))
        else:
            self._shut_down(state, "Terminating")
        return self._record(group, f"Terminating EC2 instance: {state.instance_id}")

    def _shut_down(self, state, stage):
        state.lifecycle_state, state.since = stage, time.monotonic()
        if state.instance_id not in self.died_at:
            self._announce(state, "shutting-down")

    def _announce(self, state, *names):
        for name in names:
            self.publish(events.state_change(state, name))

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
    return [state for state in group.instance_states if _is_live(state)]


def _is_live(state):
    return not state.lifecycle_state.startswith("Terminating")
