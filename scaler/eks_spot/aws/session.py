"""What every AWS client shares: time limits, retries, and our own errors in place of botocore's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConfigParseError,
    ConnectTimeoutError,
    CredentialRetrievalError,
    EndpointConnectionError,
    NoCredentialsError,
    ProfileNotFound,
    ReadTimeoutError,
    SSOError,
    TokenRetrievalError,
)
from botocore.parsers import ResponseParserError

from eks_spot.model.errors import Unavailable

READING = Config(connect_timeout=5, read_timeout=30, retries={"mode": "standard", "total_max_attempts": 3})
WRITING = READING.merge(Config(retries={"mode": "standard", "total_max_attempts": 1}))
"""A write whose reply was lost may have happened. It is repeated only after a fresh read, never blindly."""
BRIEF = Config(connect_timeout=2, read_timeout=5, retries={"mode": "standard", "total_max_attempts": 1})
"""For calls that hold up the read of the groups, on which a fallback waits."""
ATTENDED = Config(connect_timeout=3, read_timeout=8, retries={"mode": "standard", "total_max_attempts": 2})
"""For a command that someone is waiting for."""

Session = boto3.Session

_LOG_IN = "run `aws sso login` or `aws configure`, set AWS_PROFILE, or in a pod give it a role"
_REFUSED_CREDENTIALS = {
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}


def new_session(profile: str | None = None, region: str | None = None) -> Session:
    """The AWS CLI's environment. boto3 reads only AWS_DEFAULT_REGION, where the CLI reads AWS_REGION first."""
    with aws_errors():
        session = boto3.Session(profile_name=profile, region_name=region or os.environ.get("AWS_REGION") or None)
        if not session.region_name:
            raise Unavailable("no AWS region is set; set AWS_REGION, or give --region")
        return session


def check_credentials(session: Session) -> None:
    """Before a command's first call, so that their absence is not taken for a failure of that call."""
    with aws_errors():
        if not (credentials := session.get_credentials()):
            raise NoCredentialsError
        credentials.get_frozen_credentials()


@contextmanager
def aws_errors() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, ResponseParserError, ValueError, OSError) as error:
        # A proxy's error page does not parse, a malformed endpoint is a ValueError, and a pod's token is a file.
        said, remedy = " ".join(str(error).split()), _remedy(error)
        raise Unavailable(f"{said.rstrip('.')}; {remedy}" if remedy else said) from error


def _remedy(error: Exception) -> str:
    match error:
        case NoCredentialsError() | CredentialRetrievalError() | TokenRetrievalError() | SSOError():
            return _LOG_IN
        case ClientError() if error.response.get("Error", {}).get("Code") in _REFUSED_CREDENTIALS:
            return _LOG_IN
        case ConfigParseError():
            return "mend it, or point AWS_CONFIG_FILE at another"
        case ProfileNotFound():
            return "`aws configure list-profiles` has the names for --profile and AWS_PROFILE"
        case EndpointConnectionError() | ConnectTimeoutError() | ReadTimeoutError():
            return "check the region, AWS_ENDPOINT_URL and your network"
    return ""


def error_code(error: Unavailable) -> str:
    """AWS's own, if it answered."""
    return error.__cause__.response.get("Error", {}).get("Code", "") if isinstance(error.__cause__, ClientError) else ""
