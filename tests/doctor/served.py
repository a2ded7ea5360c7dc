"""A World on loopback, as its API server and as AWS. It answers no call that would change anything."""

import json
import re
from collections import defaultdict
from functools import cache
from threading import Thread

import httpx2
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request

from eks_spot.aws.session import new_session
from eks_spot.kube.api import Api
from eks_spot.live import Connection
from tests.doctor.world import ACCOUNT, REGION, ROLE, ago
from tests.lab.cloud.replies import Refused, json_reply, xml_reply
from tests.lab.iam.policies import Attempt, Decision, decide

_OBJECTS = re.compile(r"/(?:api|apis/[^/]+)/v1(?:/namespaces/([^/]+))?/([a-z]+)(?:/([^/]+))?")
_DECISIONS = {Decision.ALLOWED: "allowed", Decision.NOT_ALLOWED: "implicitDeny", Decision.DENIED: "explicitDeny"}


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Served:
    def __init__(self):
        self.world = None
        self._server = make_server("127.0.0.1", 0, Request.application(self._answer), True, request_handler=_Quiet)
        self.url, self._session = f"http://127.0.0.1:{self._server.port}", None
        Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()

    def connection(self, world, api=None):
        """With one set of clients for all and no socket to Kubernetes, which is several times as quick as `connect`."""

        def answer(request):
            status, body = self._kubernetes(request.method, request.url.path, request.url.params, request.content)
            return httpx2.Response(status, json=body)

        self.world = world
        if not self._session:
            self._session = new_session()
            self._session.client = cache(self._session.client)
        api = api or Api(httpx2.Client(base_url=self.url, transport=httpx2.MockTransport(answer)))
        return Connection(api, self._session, world.name, REGION)

    def kubeconfig(self, folder):
        entries = {"clusters": [{"name": "c", "cluster": {"server": self.url}}], "current-context": "c"}
        (path := folder / "kubeconfig").write_text(
            json.dumps({**entries, "contexts": [{"name": "c", "context": {"cluster": "c"}}]})
        )
        return path

    def _answer(self, request):
        if not (scope := re.search(r"/([\w-]+)/aws4_request", request.headers.get("Authorization", ""))):
            status, body = self._kubernetes(request.method, request.path, request.args, request.data)
            return json_reply(body, status)
        if scope[1] == "eks":
            return self._eks(request.path.split("/")[3:], request.args)
        if target := request.headers.get("X-Amz-Target"):
            return self._in_json(f"{scope[1]}:{target.rpartition('.')[2]}")
        action, form = request.form["Action"], request.form
        if f"{scope[1]}:{action}" in self.world.refused:
            return Refused(f"not authorized to perform: {scope[1]}:{action}", "AccessDenied").reply()
        result = getattr(self, action)(form)
        if scope[1] == "ec2":
            return xml_reply({f"{action}Response": result}, item="item")
        return xml_reply({f"{action}Response": {f"{action}Result": result}})

    def _kubernetes(self, method, path, query, content):
        if path in ("/api", "/version"):
            return 200, {"gitVersion": f"v{self.world.version}.2-eks-4096722"}
        namespace, resource, name = _OBJECTS.fullmatch(path).groups()
        if self.world.refused & {resource, "" if namespace else f"all {resource}"}:
            return 403, {"message": f"{resource} is forbidden"}
        if (method, resource) == ("POST", "subjectaccessreviews"):
            return 201, {"status": {"allowed": self._allows(json.loads(content)["spec"])}}
        assert method == "GET"
        wanted = name or query.get("fieldSelector", "").removeprefix("metadata.name=")
        found = [
            each
            for each in self.world.objects
            if f"{each['kind'].lower()}s" == resource
            and namespace in (None, each["metadata"].get("namespace"))
            and wanted in ("", each["metadata"]["name"])
        ]
        if name:
            return (200, found[0]) if found else (404, {"message": f"{resource} {name} not found"})
        return 200, {"metadata": {}, "items": found}

    def _allows(self, review):
        asked, objects = review["resourceAttributes"], self.world.objects
        resource = "/".join(filter(None, [asked["resource"], asked["subresource"]]))
        roles = [
            (each["roleRef"]["kind"], each["roleRef"]["name"], each["metadata"].get("namespace"))
            for each in objects
            for one in each.get("subjects", ())
            if review["user"] == f"system:serviceaccount:{one['namespace']}:{one['name']}"
            and each["metadata"].get("namespace") in (None, asked["namespace"])
        ]
        return any(
            asked["group"] in rule["apiGroups"]
            and resource in rule["resources"]
            and asked["verb"] in rule["verbs"]
            and asked["name"] in (rule.get("resourceNames") or [asked["name"]])
            for each in objects
            if (each["kind"], each["metadata"]["name"], each["metadata"].get("namespace")) in roles
            for rule in each["rules"]
        )

    def _eks(self, path, query):
        if path[0] == "node-groups":
            return json_reply({"nodegroup": {"nodegroupName": path[1], "capacityType": "ON_DEMAND"}})
        if "eks:ListPodIdentityAssociations" in self.world.refused:
            return json_reply({"message": "not authorized to list"}, 403, "AccessDeniedException")
        if path[1:]:
            return json_reply({"association": {"roleArn": ROLE}})
        is_it = (query["namespace"], query["serviceAccount"]) == self.world.association
        return json_reply({"associations": [{"associationId": "a-1"}] if is_it else []})

    def _in_json(self, action):
        world = self.world
        if action in world.refused:
            return json_reply({"__type": "AccessDeniedException", "message": "not authorized"}, 400)
        if action == "sqs:GetQueueAttributes":
            if world.waiting is None:
                return json_reply({"__type": "com.amazonaws.sqs#QueueDoesNotExist", "message": "No such queue"}, 400)
            count = world.waiting.pop(0) if world.waiting[1:] else world.waiting[0]
            granted = (each["Resource"] for each in world.policy["Statement"] if ":sqs:" in each["Resource"])
            arn = next(granted, f"arn:aws:sqs:{REGION}:{ACCOUNT}:other")
            return json_reply({"Attributes": {"QueueArn": arn, "ApproximateNumberOfMessages": str(count)}})
        answers = {
            "events:ListRuleNamesByTarget": {"RuleNames": ["rule"] if world.rule_state else []},
            "events:DescribeRule": {"State": world.rule_state},
        }
        return json_reply(answers[action])

    def DescribeAutoScalingGroups(self, _):
        return {"AutoScalingGroups": self.world.groups}

    def DescribeLifecycleHooks(self, form):
        hooks = self.world.hooks.get(form["AutoScalingGroupName"], {}).items()
        ending = {"LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}
        return {"LifecycleHooks": [{"LifecycleHookName": name, "HeartbeatTimeout": s, **ending} for name, s in hooks]}

    def DescribeInstances(self, form):
        asked = [key for key in self.world.ages if key in form.values()]
        instances = [{"instanceId": key, "launchTime": ago(self.world.ages[key])} for key in asked]
        return {"reservationSet": [{"instancesSet": instances}]}

    def SimulatePrincipalPolicy(self, form):
        assert form["PolicySourceArn"] == ROLE
        context = defaultdict(dict, {"aws:ResourceTag/": {}, "autoscaling:ResourceTag/": {}})
        for key in (key for key in form if key.endswith(".ContextKeyName")):
            family, slash, tag = form[key].partition("/")
            context[family + slash][tag] = form[key.replace("Name", "Values.member.1")]
        results = []
        for action in (value for key, value in form.items() if key.startswith("ActionNames.")):
            attempt = Attempt(("AWS", ROLE), action, form["ResourceArns.member.1"], context)
            try:
                result = {"EvalDecision": _DECISIONS[decide([self.world.policy], attempt)]}
            except NotImplementedError as gap:
                result = {"EvalDecision": "implicitDeny", "MissingContextValues": [str(gap).split()[3].rstrip(";")]}
            results.append({"EvalActionName": action, **result})
        return {"EvaluationResults": results, "IsTruncated": False}
