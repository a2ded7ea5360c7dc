"""moto's stores for the lab's one account and region."""

from moto.autoscaling.models import autoscaling_backends
from moto.ec2.models import ec2_backends
from moto.ecr.models import ecr_backends
from moto.eks.models import eks_backends
from moto.events.models import events_backends
from moto.iam.models import iam_backends
from moto.sqs.models import sqs_backends
from moto.ssm.models import ssm_backends

ACCOUNT, REGION = "123456789012", "us-east-1"


def auto_scaling():
    return autoscaling_backends[ACCOUNT][REGION]


def ec2():
    return ec2_backends[ACCOUNT][REGION]


def ecr():
    return ecr_backends[ACCOUNT][REGION]


def eks():
    return eks_backends[ACCOUNT][REGION]


def events():
    return events_backends[ACCOUNT][REGION]


def iam():
    return iam_backends[ACCOUNT]["aws"]


def sqs():
    return sqs_backends[ACCOUNT][REGION]


def ssm():
    return ssm_backends[ACCOUNT][REGION]
