"""What every AWS client shares: time limits, retries, and our own errors in place of botocore's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from eks_spot.model.errors import Unavailable

READING = Config(connect_timeout=5, read_timeout=30, retries={"mode": "standard", "total_max_attempts": 3})
WRITING = READING.merge(Config(retries={"mode": "standard", "total_max_attempts": 1}))
"""A write whose reply was lost may have happened. It is repeated only after a fresh read, never blindly."""
BRIEF = Config(connect_timeout=2, read_timeout=5, retries={"mode": "standard", "total_max_attempts": 1})
"""For calls that hold up the read of the groups, on which a fallback waits."""


def new_session() -> boto3.Session:
    """boto3's usual environment. It reads only AWS_DEFAULT_REGION, where other tools read AWS_REGION first."""
    with aws_errors():
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        if not session.region_name:
            raise Unavailable("no AWS region is set; set AWS_REGION")
        return session


@contextmanager
def aws_errors() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, ResponseParserError, ValueError, OSError) as error:
        # A proxy's error page does not parse, a malformed endpoint is a ValueError, and a pod's token is a file.
        raise Unavailable(" ".join(str(error).split())) from error


def error_code(error: Unavailable) -> str:
    """AWS's own, if it answered."""
    return error.__cause__.response.get("Error", {}).get("Code", "") if isinstance(error.__cause__, ClientError) else ""
