"""What every AWS client shares: time limits, retries, and our own errors in place of botocore's."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from eks_spot.model.errors import Unavailable

READING = Config(connect_timeout=5, read_timeout=30, retries={"mode": "standard", "total_max_attempts": 3})
WRITING = READING.merge(Config(retries={"mode": "standard", "total_max_attempts": 1}))
"""A write whose reply was lost may have happened. It is repeated only after a fresh read, never blindly."""


@contextmanager
def aws_errors() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise Unavailable(str(error)) from error
