"""Sample accounts that have more than the ready stack needs."""

from eks_spot.catalog.instance_types import known_types
from pulumi_eks_spot.offline import SampleAccount

EXISTING = {"cluster": "prod", "subnet_ids": ["subnet-b", "subnet-a"], "security_group_ids": ["sg-nodes"]}
ROLE = "arn:aws:iam::123456789012:role/team/nodes"


class WithClusters(SampleAccount):
    """Any cluster that is asked for exists. A subnet's zone is its id's last letter. Providers have their regions."""

    def __init__(self, mode="API", lacking=(), ip_family="ipv4"):
        self._mode, self._lacking, self._ip_family, self._regions = mode, lacking, ip_family, {}

    def new_resource(self, args):
        identity, state = super().new_resource(args)
        if args.typ == "pulumi:providers:aws":
            self._regions[identity] = args.inputs.get("region")
        elif args.typ == "pulumi:pulumi:StackReference":
            outputs = {"clusterName": "prod", "subnetIds": EXISTING["subnet_ids"], "securityGroupId": "sg-1"}
            state["outputs"] = outputs
        elif args.typ == "eks:index:Cluster":
            state["nodeSecurityGroupId"] = "sg-of-pulumi-eks"
        return identity, state

    def call(self, args):
        region = self._regions.get((args.provider or "").rpartition("::")[2], "us-east-1")
        answers = {
            "getRegion": {"region": region},
            "getPartition": {"partition": "aws-cn" if region.startswith("cn-") else "aws"},
            "getAvailabilityZones": {"names": [region + letter for letter in "abcd"], "zoneIds": list("abcd")},
            "getInstanceTypeOfferings": {"instanceTypes": list(known_types())},
            "getSubnet": {"availabilityZone": region + args.args.get("id", " ")[-1], "vpcId": "vpc-1"},
            "getVpc": {
                "enableDnsSupport": True,
                "enableDnsHostnames": True,
                "cidrBlockAssociations": [{"cidrBlock": "10.9.0.0/16", "state": "associated"}],
            },
            "getAddon": {"addonName": args.args.get("addonName")},
            "getAccessEntry": {"type": "EC2_LINUX"},
            "getCluster": {
                "name": args.args.get("name"),
                "arn": f"arn:aws:eks:{region}:1:cluster/{args.args.get('name')}",
                "endpoint": "https://eks.example",
                "version": "1.35",
                "identities": [{"oidcs": [{"issuer": "https://oidc.example/id/0"}]}],
                "certificateAuthorities": [{"data": "c2FtcGxl"}],
                "kubernetesNetworkConfigs": [{"serviceIpv4Cidr": "10.100.0.0/16", "ipFamily": self._ip_family}],
                "accessConfigs": [{"authenticationMode": self._mode}] if self._mode else [],
            },
        }
        if (asked := args.token.rpartition(":")[2]) in self._lacking:
            return {}, [(asked, "couldn't find resource")]
        return (answers[asked], []) if asked in answers else super().call(args)


class Watched(WithClusters):
    def __init__(self):
        super().__init__()
        self.registered = []

    def new_resource(self, args):
        self.registered.append(args.name)
        return super().new_resource(args)
