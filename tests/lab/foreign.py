"""What Terraform or eksctl would have made, made here through AWS's API with no part of the components."""

import base64
import json

import boto3
import yaml

from eks_spot import manifests
from eks_spot.model.settings import Mode
from tests.builders import TEMPLATE
from tests.lab.cloud import backends
from tests.lab.iam.roles import ROLE_ANNOTATION

ZONES = ("us-east-1a", "us-east-1b")
_COLLECTIONS = {"v1": "/api/v1"}


class Foreign:
    """Groups of its own on any cluster, and, with `build_cluster`, a cluster."""

    def __init__(self, lab):
        self._lab, session = lab, boto3.Session()
        self.ec2, self.eks, self.iam, self.auto_scaling = (
            session.client(name, endpoint_url=lab.cloud.url) for name in ("ec2", "eks", "iam", "autoscaling")
        )

    def build_cluster(self, name, version):
        """As older modules build it: aws-auth alone, a security group for nodes, and no Pod Identity agent."""
        self.vpc_id = vpc = self.ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
        subnets = [
            self.ec2.create_subnet(VpcId=vpc, AvailabilityZone=zone, CidrBlock=f"10.9.{n}.0/24")["Subnet"]["SubnetId"]
            for n, zone in enumerate(ZONES)
        ]
        api, nodes = (
            self.ec2.create_security_group(VpcId=vpc, GroupName=each, Description=each)["GroupId"]
            for each in ("api", "nodes")
        )
        https = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "UserIdGroupPairs": [{"GroupId": nodes}]}
        self.ec2.authorize_security_group_ingress(GroupId=api, IpPermissions=[https])
        self.eks.create_cluster(
            name=name,
            version=version,
            roleArn=f"arn:aws:iam::{backends.ACCOUNT}:role/cluster",
            resourcesVpcConfig={"subnetIds": subnets, "securityGroupIds": [api]},
            accessConfig={"authenticationMode": "CONFIG_MAP"},
        )
        for addon in ("vpc-cni", "kube-proxy"):
            self.eks.create_addon(clusterName=name, addonName=addon)
        self.join(name, subnets, nodes)
        template = self.ec2.create_launch_template(LaunchTemplateName="base", LaunchTemplateData={"EbsOptimized": True})
        self.eks.create_nodegroup(
            clusterName=name,
            nodegroupName="base",
            nodeRole=self.role_arn,
            subnets=subnets[:1],
            instanceTypes=["t3.medium"],
            launchTemplate={"id": template["LaunchTemplate"]["LaunchTemplateId"]},
            scalingConfig={"minSize": 1, "maxSize": 1, "desiredSize": 1},
            taints=[{"key": "CriticalAddonsOnly", "value": "true", "effect": "NO_SCHEDULE"}],
        )

    def join(self, cluster, subnet_ids, security_group_id):
        """Makes a node role that the cluster lets in."""
        self.cluster = self.eks.describe_cluster(name=cluster)["cluster"]
        self.subnet_ids, self.security_group_id = subnet_ids, security_group_id
        role = self.iam.create_role(RoleName="nodes", Path="/", AssumeRolePolicyDocument="{}")
        self.role_arn = role["Role"]["Arn"]
        self._profile = self.iam.create_instance_profile(InstanceProfileName="nodes")["InstanceProfile"]["Arn"]
        self.iam.add_role_to_instance_profile(InstanceProfileName="nodes", RoleName="nodes")
        if self.cluster["accessConfig"]["authenticationMode"] == "CONFIG_MAP":
            roles = [{"rolearn": self.role_arn, "groups": ["system:bootstrappers", "system:nodes"]}]
            self.apply_config_map("aws-auth", {"mapRoles": yaml.safe_dump(roles)})
        else:
            self.eks.create_access_entry(clusterName=cluster, principalArn=self.role_arn, type="EC2_LINUX")

    def add_group(self, name, instance_type, cpu, labels, tagged_for=None):
        """With `tagged_for`, it passes for a group of the cluster of that name."""
        cluster = self.cluster
        joining = {
            "name": cluster["name"],
            "apiServerEndpoint": cluster["endpoint"],
            "certificateAuthority": cluster["certificateAuthority"]["data"],
            "cidr": cluster["kubernetesNetworkConfig"]["serviceIpv4Cidr"],
        }
        flags = ["--node-labels=" + ",".join(f"{key}={value}" for key, value in labels.items())]
        spec = {"cluster": joining, "kubelet": {"flags": flags}}
        node_config = json.dumps({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec})
        data = {
            "ImageId": next(iter(backends.ec2().amis)),
            "UserData": base64.b64encode(f"Content-Type: application/node.eks.aws\n\n{node_config}".encode()).decode(),
            "SecurityGroupIds": [self.security_group_id],
            "IamInstanceProfile": {"Arn": self._profile},
        }
        template = self.ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)["LaunchTemplate"]
        tags = {
            "k8s.io/cluster-autoscaler/enabled": "true",
            f"k8s.io/cluster-autoscaler/{tagged_for or cluster['name']}": "owned",
            **{f"{TEMPLATE}/label/{key}": value for key, value in labels.items()},
            **{
                f"{TEMPLATE}/resources/{key}": value
                for key, value in {"cpu": cpu, "memory": "6Gi", "pods": "29"}.items()
            },
        }
        self.auto_scaling.create_auto_scaling_group(
            AutoScalingGroupName=f"{name}-20260101",
            MinSize=0,
            MaxSize=5,
            VPCZoneIdentifier=self.subnet_ids[0],
            MixedInstancesPolicy={
                "LaunchTemplate": {
                    "LaunchTemplateSpecification": {"LaunchTemplateId": template["LaunchTemplateId"], "Version": "1"},
                    "Overrides": [{"InstanceType": instance_type}],
                },
                "InstancesDistribution": {"OnDemandPercentageAboveBaseCapacity": 0},
            },
            Tags=[{"Key": key, "Value": value, "PropagateAtLaunch": False} for key, value in tags.items()],
        )

    def install_autoscaler(self, priorities):
        """At its defaults, with a role through IRSA."""
        self.apply_config_map("cluster-autoscaler-priority-expander", {"priorities": priorities})
        version = self.cluster["version"]
        arguments = manifests.autoscaler_args(self.cluster["name"], Mode.OFF, 0, {})
        container = manifests.Container(manifests.autoscaler_image(version), arguments)
        account, *rights = manifests.access(manifests.cluster_rules(version, Mode.OFF), Mode.OFF)
        account["metadata"]["annotations"] = {ROLE_ANNOTATION: self._autoscalers_role()}
        deployment = manifests.deployment(backends.REGION, container, None, manifests.OFF_SPOT_PLACEMENT)
        for each in (account, *rights, deployment):
            group = _COLLECTIONS.get(each["apiVersion"], f"/apis/{each['apiVersion']}")
            namespace = "/namespaces/kube-system" if "namespace" in each["metadata"] else ""
            self._lab.plane.create(f"{group}{namespace}/{each['kind'].lower()}s", each)

    def _autoscalers_role(self):
        issuer, audience = self.cluster["identity"]["oidc"]["issuer"], "sts.amazonaws.com"
        provider = self.iam.create_open_id_connect_provider(Url=issuer, ClientIDList=[audience], ThumbprintList=[])
        subject = {f"{issuer.removeprefix('https://')}:sub": "system:serviceaccount:kube-system:cluster-autoscaler"}
        trusted = {
            "Effect": "Allow",
            "Principal": {"Federated": provider["OpenIDConnectProviderArn"]},
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Condition": {"StringEquals": subject},
        }
        trust = json.dumps({"Version": "2012-10-17", "Statement": [trusted]})
        role = self.iam.create_role(RoleName="autoscaler", Path="/", AssumeRolePolicyDocument=trust)["Role"]["Arn"]
        rights = json.dumps(manifests.iam_policy(self.cluster["name"], Mode.OFF))
        policy = self.iam.create_policy(PolicyName="autoscaler", PolicyDocument=rights)["Policy"]["Arn"]
        self.iam.attach_role_policy(RoleName="autoscaler", PolicyArn=policy)
        return role

    def apply_config_map(self, name, data):
        collection = "/api/v1/namespaces/kube-system/configmaps"
        if self._lab.config_map(name):
            self._lab.plane.patch(f"{collection}/{name}", {"data": data})
        else:
            self._lab.plane.create(collection, {"metadata": {"name": name}, "data": data})
