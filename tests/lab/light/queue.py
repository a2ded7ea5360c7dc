"""One standard SQS queue, in the JSON protocol. It has its own lock, so that a long poll holds up nothing else."""

import hashlib
import json
import re
import threading
import time
import uuid
from dataclasses import dataclass, field

from tests.lab.cloud.replies import Refused, json_reply

_MOST_A_CALL, _LONGEST_WAIT_SECONDS = 10, 20


@dataclass(eq=False)
class _Message:
    body: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    sent_at: float = field(default_factory=time.time)
    hidden_until: float = 0
    receives: int = 0

    @property
    def receipt(self):
        return f"{self.id}/{self.receives}"


class Queue:
    ACTIONS = ("ReceiveMessage", "DeleteMessageBatch")

    def __init__(self, url):
        self.url = url
        self.visibility_seconds = 30
        self._messages, self._changed, self._hang_ups = [], threading.Condition(), 0

    def send(self, *bodies):
        """All at once. Each is an event, or any text."""
        with self._changed:
            self._messages += [_Message(each if isinstance(each, str) else json.dumps(each)) for each in bodies]
            self._changed.notify_all()

    def bodies(self):
        """Of the messages that have not been deleted."""
        with self._changed:
            return [message.body for message in self._messages]

    def purge(self):
        with self._changed:
            self._messages = []

    def end_polls(self):
        """A dead reader's last poll would otherwise take the next messages, and hide them."""
        with self._changed:
            self._hang_ups += 1
            self._changed.notify_all()

    def answer(self, action, request):
        try:
            if request.get("QueueUrl") != self.url:
                raise Refused("The specified queue does not exist.", "QueueDoesNotExist")
            with self._changed:
                return json_reply(getattr(self, action)(request))
        except Refused as refusal:
            return json_reply({"__type": f"com.amazonaws.sqs#{refusal.code}", "message": str(refusal)}, 400)

    def ReceiveMessage(self, request):
        most = _within(request, "MaxNumberOfMessages", 1, _MOST_A_CALL)
        ends_at = time.monotonic() + _within(request, "WaitTimeSeconds", 0, _LONGEST_WAIT_SECONDS)
        hang_ups = self._hang_ups
        while hang_ups == self._hang_ups:
            now = time.monotonic()
            if found := [each for each in self._messages if each.hidden_until <= now][:most]:
                for message in found:
                    message.hidden_until = now + request.get("VisibilityTimeout", self.visibility_seconds)
                    message.receives += 1
                wanted = {*request.get("MessageSystemAttributeNames", []), *request.get("AttributeNames", [])}
                return {"Messages": [_described(message, wanted) for message in found]}
            if now >= ends_at:
                break
            self._changed.wait(min([ends_at, *(each.hidden_until for each in self._messages)]) - now)
        return {}

    def DeleteMessageBatch(self, request):
        if not (entries := request.get("Entries")):
            raise Refused("There should be at least one entry in the request.", "EmptyBatchRequest")
        if len(entries) > _MOST_A_CALL:
            raise Refused("Maximum number of entries per request are 10.", "TooManyEntriesInBatchRequest")
        ids = [entry["Id"] for entry in entries]
        if not all(re.fullmatch(r"[\w-]{1,80}", each, re.ASCII) for each in ids):
            raise Refused("A batch entry id has up to 80 letters, digits, - and _.", "InvalidBatchEntryId")
        if len(set(ids)) < len(ids):
            raise Refused("Two or more batch entries in the request have the same Id.", "BatchEntryIdsNotDistinct")
        # An earlier receive's handle is accepted, and deletes nothing.
        receipts = {entry["ReceiptHandle"] for entry in entries}
        self._messages = [message for message in self._messages if message.receipt not in receipts]
        return {"Successful": [{"Id": each} for each in ids], "Failed": []}


def _within(request, name, least, most):
    if not least <= (value := request.get(name, least)) <= most:
        raise Refused(f"Value {value} for parameter {name} is invalid.", "InvalidParameterValue")
    return value


def _described(message, wanted):
    known = {"SentTimestamp": int(message.sent_at * 1000), "ApproximateReceiveCount": message.receives}
    attributes = {name: str(value) for name, value in known.items() if wanted & {name, "All"}}
    return {
        "MessageId": message.id,
        "ReceiptHandle": message.receipt,
        "Body": message.body,
        "MD5OfBody": hashlib.md5(message.body.encode(), usedforsecurity=False).hexdigest(),
        **({"Attributes": attributes} if attributes else {}),
    }
