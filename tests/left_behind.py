"""What a cluster's controllers make in AWS, tagged as their sources do, and running the commands that remove it."""

import json
import shlex

import boto3
from botocore import xform_name


class Controllers:
    def __init__(self, endpoint, cluster, subnet_id, security_group_id):
        self._endpoint, self._cluster, self._subnet, self._group = endpoint, cluster, subnet_id, security_group_id
        self._session, self._clients = boto3.Session(), {}
        self.ec2 = self.client("ec2")
        (subnet,) = self.ec2.describe_subnets(SubnetIds=[subnet_id])["Subnets"]
        self._vpc, self._zone = subnet["VpcId"], subnet["AvailabilityZone"]
        self._owned = {f"kubernetes.io/cluster/{cluster}": "owned"}

    def client(self, service):
        if service not in self._clients:
            self._clients[service] = self._session.client(service, endpoint_url=self._endpoint)
        return self._clients[service]

    def cni_interface(self, *, named=True):
        tags = {"node.k8s.amazonaws.com/instance_id": "i-0123456789abcdef0"}
        if named:
            tags |= {"cluster.k8s.amazonaws.com/name": self._cluster, "eks:eni:owner": "amazon-vpc-cni"}
        return self.interface("aws-K8S-i-0123456789abcdef0", tags)

    def branch_interface(self):
        return self.interface("aws-k8s-branch-eni", {**self._owned, "eks:eni:owner": "eks-vpc-resource-controller"})

    def interface(self, description, tags):
        made = self.ec2.create_network_interface(SubnetId=self._subnet, Groups=[self._group], Description=description)
        return self._tagged(made["NetworkInterface"]["NetworkInterfaceId"], tags)

    def volume(self, claim="data"):
        made = self.ec2.create_volume(AvailabilityZone=self._zone, Size=8)
        tags = {"kubernetes.io/created-for/pvc/namespace": "shop", "kubernetes.io/created-for/pvc/name": claim}
        return self._tagged(made["VolumeId"], {**self._owned, **tags})

    def classic_balancer(self, name, service="shop/web"):
        """With a security group of its own, which the nodes' group admits."""
        group = self.security_group(f"k8s-elb-{name}", self._owned)
        self.client("elb").create_load_balancer(
            LoadBalancerName=name,
            Listeners=[{"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 30080}],
            Subnets=[self._subnet],
            SecurityGroups=[group],
            Tags=_pairs({**self._owned, "kubernetes.io/service-name": service}),
        )
        return group

    def ingress_balancer(self, name):
        tags = {"elbv2.k8s.aws/cluster": self._cluster, "ingress.k8s.aws/stack": "shop/site"}
        return self.balancer(name, tags, SecurityGroups=[self.security_group(f"k8s-{name}", tags)])

    def service_balancer(self, name, **more):
        return self.balancer(name, {**self._owned, "kubernetes.io/service-name": "shop/api"}, **more)

    def balancer(self, name, tags, **more):
        client = self.client("elbv2")
        made = client.create_load_balancer(Name=name, Subnets=[self._subnet], Tags=_pairs(tags), **more)
        targets = client.create_target_group(Name=name, Protocol="HTTP", Port=80, VpcId=self._vpc, Tags=_pairs(tags))
        forward = {"Type": "forward", "TargetGroupArn": targets["TargetGroups"][0]["TargetGroupArn"]}
        arn = made["LoadBalancers"][0]["LoadBalancerArn"]
        client.create_listener(LoadBalancerArn=arn, Protocol="HTTP", Port=80, DefaultActions=[forward])
        return arn

    def interfaces(self):
        return {each["NetworkInterfaceId"] for each in self.ec2.describe_network_interfaces()["NetworkInterfaces"]}

    def volumes(self):
        return {each["VolumeId"] for each in self.ec2.describe_volumes()["Volumes"]}

    def run(self, line):
        """As the AWS CLI would, whose names are the API's."""
        _, _, _, service, operation, *options = shlex.split(line)
        client, method = self.client(service), operation.replace("-", "_")
        shape = client.meta.service_model.operation_model(client.meta.method_to_api_mapping[method]).input_shape
        members = {f"--{xform_name(name, '-')}": name for name in shape.members}
        given = zip(options[::2], options[1::2], strict=True)
        getattr(client, method)(**{members[key]: json.loads(text) if text[0] == "[" else text for key, text in given})

    def security_group(self, name, tags):
        group = self.ec2.create_security_group(GroupName=name, Description=name, VpcId=self._vpc)["GroupId"]
        rule = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group}]}
        self.ec2.authorize_security_group_ingress(GroupId=self._group, IpPermissions=[rule])
        return self._tagged(group, tags)

    def _tagged(self, name, tags):
        if tags:
            self.ec2.create_tags(Resources=[name], Tags=_pairs(tags))
        return name


def commands_in(text):
    return [line.strip() for line in text.splitlines() if line.strip().startswith("aws --region")]


def _pairs(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]
