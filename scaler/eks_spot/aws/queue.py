"""The SQS queue to which EventBridge sends its events."""

import logging
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

import boto3

from eks_spot.aws.events import read_notices
from eks_spot.aws.session import READING, aws_errors
from eks_spot.model.errors import BadInput
from eks_spot.model.notices import Notice

log = logging.getLogger(__name__)

MOST_AT_ONCE = 10
_POLL_SECONDS = 20
# A message that a scaler took just before it died is soon there for the next.
_HIDDEN_SECONDS = 20


class Message(NamedTuple):
    id: str
    receipt: str
    notices: Sequence[Notice]


class Queue:
    def __init__(self, session: boto3.Session, url: str) -> None:
        if not re.fullmatch(r"https?://[^/\s]+/\S+", url):
            raise BadInput(f"--queue is {url!r}; give its URL, as `aws sqs get-queue-url` prints it")
        with aws_errors():
            self._client, self._url = session.client("sqs", config=READING), url

    def receive(self) -> list[Message]:
        """Waits a while for one."""
        with aws_errors():
            reply = self._client.receive_message(
                QueueUrl=self._url,
                MaxNumberOfMessages=MOST_AT_ONCE,
                WaitTimeSeconds=_POLL_SECONDS,
                VisibilityTimeout=_HIDDEN_SECONDS,
                MessageSystemAttributeNames=["SentTimestamp"],
            )
        messages, now = [], time.time()
        for each in reply.get("Messages", []):
            sent = each.get("Attributes", {}).get("SentTimestamp")
            try:
                notices = read_notices(each["Body"], int(sent) / 1000 if sent else now, now)
            except BadInput as error:
                log.warning("Dropping the message %s, as %s", each["MessageId"], error)
                notices = []
            messages.append(Message(each["MessageId"], each["ReceiptHandle"], notices))
        return messages

    def delete(self, messages: Sequence[Message]) -> None:
        """One that is not deleted comes again, which does no harm."""
        for start in range(0, len(messages), MOST_AT_ONCE):
            batch = enumerate(messages[start : start + MOST_AT_ONCE])
            with aws_errors():
                reply = self._client.delete_message_batch(
                    QueueUrl=self._url, Entries=[{"Id": str(at), "ReceiptHandle": each.receipt} for at, each in batch]
                )
            if codes := [each["Code"] for each in reply.get("Failed", [])]:
                log.warning("Could not delete %d of the queue's messages: %s", len(codes), ", ".join(sorted({*codes})))
