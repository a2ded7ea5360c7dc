"""Replies in AWS's wire formats."""

import json
from datetime import datetime
from xml.sax.saxutils import escape

from werkzeug.wrappers import Response


class Refused(Exception):
    def __init__(self, message, code="ValidationError"):
        super().__init__(message)
        self.code = code

    def reply(self):
        return xml_reply({"ErrorResponse": {"Error": {"Type": "Sender", "Code": self.code, "Message": self}}}, 400)


def json_reply(body, status=200, error=None):
    headers = {"X-Amzn-ErrorType": error} if error else {}
    return Response(json.dumps(body), status, headers, content_type="application/json")


def xml_reply(body, status=200, item="member"):
    return Response(_xml(body, item), status, content_type="text/xml")


def _xml(value, item):
    if isinstance(value, dict):
        return "".join(f"<{key}>{_xml(each, item)}</{key}>" for key, each in value.items())
    if isinstance(value, list):
        return "".join(f"<{item}>{_xml(each, item)}</{item}>" for each in value)
    if isinstance(value, datetime):
        # The fraction matters: the autoscaler ignores a failure that seems to precede its own request.
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return str(value).lower() if isinstance(value, bool) else escape(str(value))
