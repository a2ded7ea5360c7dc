"""What the queue and the termination hooks need beyond moto."""

import io
import json
import time

from moto.autoscaling.models import LifecycleHook

from tests.lab.cloud import backends


def put_on_bus(event):
    """As one of AWS's services would. PutEvents refuses their sources on AWS, and moto's makes up its own envelope."""
    for rule in backends.events().describe_event_bus("default").rules.values():
        rule.send_to_targets(event, transform_input=False)


def termination_hooks(group_name):
    hooks = backends.auto_scaling().describe_lifecycle_hooks(group_name)
    return {each.name: each.heartbeat_timeout for each in hooks if each.lifecycle_transition.endswith("_TERMINATING")}


def wait_out_long_poll(request, lock):
    """moto would wait while it holds the lock. This leaves it a request that it answers at once."""
    asked = json.loads(request.get_data())
    deadline = time.monotonic() + asked.get("WaitTimeSeconds", 0)
    while time.monotonic() < deadline:
        with lock:
            queue = backends.sqs().queues.get(asked["QueueUrl"].rpartition("/")[2])
            if queue is None or queue.messages:
                break
        time.sleep(0.2)
    body = json.dumps({**asked, "WaitTimeSeconds": 0}).encode()
    request.environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}


def _new_hook_without_target(hook, *args, **kwargs):
    _new_hook(hook, *args, **kwargs)
    hook.role_arn = hook.notification_target_arn = None


# moto invents a role and a target, which the provider then always wants to remove.
_new_hook = LifecycleHook.__init__
LifecycleHook.__init__ = _new_hook_without_target
