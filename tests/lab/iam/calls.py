"""Who makes an AWS call and what it is, whatever its protocol; and how each service refuses one."""

import json
import re
from typing import NamedTuple
from urllib.parse import parse_qsl

from tests.lab.cloud.replies import json_reply, xml_reply

_CREDENTIAL = re.compile(r"Credential=([^/]+)/\d+/([^/]*)/([^/]+)/")
_NODE_GROUP = re.compile(r"/clusters/(?P<cluster>[^/]+)/node-groups/(?P<name>[^/]+)")
_COUNTS_AS = {"sqs:DeleteMessageBatch": "sqs:DeleteMessage"}


class Call(NamedTuple):
    access_key: str
    region: str
    service: str
    operation: str
    fields: dict

    @property
    def action(self):
        """As a policy names it."""
        name = f"{self.service}:{self.operation}"
        return _COUNTS_AS.get(name, name)


def access_key_of(request):
    signed = _CREDENTIAL.search(request.headers.get("Authorization", ""))
    return signed and signed[1]


def read_call(request):
    signer, body = _CREDENTIAL.search(request.headers["Authorization"]).groups(), request.get_data()
    if target := request.headers.get("X-Amz-Target"):
        return Call(*signer, target.rpartition(".")[2], json.loads(body))
    if request.mimetype == "application/x-www-form-urlencoded":
        fields = dict(parse_qsl(body.decode()))
        return Call(*signer, fields["Action"], fields)
    if request.method == "GET" and (node_group := _NODE_GROUP.fullmatch(request.path)):
        return Call(*signer, "DescribeNodegroup", node_group.groupdict())
    raise NotImplementedError(f"the action of {request.method} {request.path}")


def refusal(service, message):
    match service:
        case "autoscaling":
            error = {"Type": "Sender", "Code": "AccessDenied", "Message": message}
            return xml_reply({"ErrorResponse": {"Error": error}}, 403)
        case "ec2":
            message = f"You are not authorized to perform this operation. {message}"
            error = {"Code": "UnauthorizedOperation", "Message": message}
            return xml_reply({"Response": {"Errors": {"Error": error}, "RequestID": "lab"}}, 403)
        case "sqs":
            reply = json_reply({"__type": "com.amazon.coral.service#AccessDeniedException", "Message": message}, 403)
            reply.headers["x-amzn-query-error"] = "AccessDenied;Sender"
            return reply
        case "pricing":
            return json_reply({"__type": "AccessDeniedException", "Message": message}, 400)
        case "eks":
            return json_reply({"message": message}, 403, "AccessDeniedException")
    raise NotImplementedError(f"how {service} refuses a call")
