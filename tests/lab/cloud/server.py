"""One loopback endpoint for all of AWS: moto, behind a layer for what it lacks."""

import io
import json
import logging
import math
import os
import threading
from urllib.parse import parse_qsl

from moto.core.base_backend import BackendDict
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from tests.lab.cloud import auto_scaling, backends, eks, notices, quotas
from tests.lab.cloud.images import Images
from tests.lab.cloud.market import Market
from tests.lab.iam.gate import Gate


class Cloud:
    def __init__(self, plane=None):
        os.environ["MOTO_IAM_LOAD_MANAGED_POLICIES"] = "true"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        BackendDict.reset()
        self.lock = threading.RLock()
        """moto is not safe for threads."""
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._server = make_server("127.0.0.1", 0, Request.application(self._answer), threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.market, self.quotas = Market(), quotas.Quotas()
        self.auto_scaling = auto_scaling.fleet(self.market)
        self.auto_scaling.publish, self.auto_scaling.termination_hooks = notices.put_on_bus, self._termination_hooks
        self.longest_hook_seconds = math.inf
        """For a test that cannot wait for a hook's real timeout."""
        self.eks = eks.Eks(self.url, plane)
        self.gate = Gate(_tagged_groups, _queue_policies)
        self.images = Images(self.lock)
        self.images.publish("v20260101")
        self._at_first = self._inventory()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def leftovers(self):
        """Everything that was created and has not been deleted."""
        with self.lock:
            return sorted(self._inventory() - self._at_first)

    def _termination_hooks(self, group_name):
        hooks = notices.termination_hooks(group_name)
        return {name: min(seconds, self.longest_hook_seconds) for name, seconds in hooks.items()}

    def _answer(self, request):
        body = request.get_data()
        request.environ["wsgi.input"] = io.BytesIO(body)
        with self.lock:
            if refusal := self.gate.refusal_of(request):
                return refusal
        if route := eks.ROUTE.fullmatch(request.path):
            return self.eks.answer(request, *route.groups())  # outside the lock, as it calls this server
        if request.headers.get("X-Amz-Target") == "AmazonSQS.ReceiveMessage":
            notices.wait_out_long_poll(request, self.lock)
        query = dict(parse_qsl(body.decode())) if request.mimetype == "application/x-www-form-urlencoded" else {}
        with self.lock:
            if query.get("Action") in self.auto_scaling.ACTIONS:
                return self.auto_scaling.answer(query)
            if query.get("Action") == "DescribeSpotPriceHistory":
                return self.market.describe_spot_price_history(query)
            if request.headers.get("X-Amz-Target") == "AWSPriceListService.GetProducts":
                return self.market.get_products(json.loads(body))
            if request.headers.get("X-Amz-Target", "").startswith(quotas.TARGET):
                return self.quotas.answer(json.loads(body))
            response = Response.from_app(self._moto, request.environ, buffered=True)
            if (request.method, request.path, response.status_code) == ("POST", "/clusters", 200):
                self.eks.complete_cluster(json.loads(body))
            return response

    def _inventory(self):
        ec2 = backends.ec2()
        kinds = {
            "Auto Scaling group": backends.auto_scaling().autoscaling_groups,
            "EKS cluster": backends.eks().clusters,
            "queue": backends.sqs().queues,
            "rule": backends.events().describe_event_bus("default").rules,
            "repository": backends.ecr().repositories,
            "role": [role.name for role in backends.iam().roles.values()],
            "instance profile": backends.iam().instance_profiles,
            "launch template": ec2.launch_templates,
            "VPC": ec2.vpcs,
            "subnet": [subnet for zone in ec2.subnets.values() for subnet in zone],
            "internet gateway": ec2.internet_gateways,
            "NAT gateway": [key for key, each in ec2.nat_gateways.items() if each.state != "deleted"],
            "VPC endpoint": [key for key, each in ec2.vpc_end_points.items() if each.state != "deleted"],
            "address": [address.allocation_id for address in ec2.addresses],
            **self.eks.children,
        }
        return {f"{kind} {name}" for kind, names in kinds.items() for name in names}


def _tagged_groups():
    return [(group, {tag["Key"]: tag.get("Value", "") for tag in group.tags}) for group in auto_scaling.groups()]


def _queue_policies(name):
    queue = backends.sqs().queues.get(name)
    return [json.loads(queue.policy)] if queue and queue.policy else []
