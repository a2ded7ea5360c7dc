"""The cluster's VPC."""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Network

import pulumi
import pulumi_aws as aws

from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.subnet_plan import private_range, public_range
from pulumi_eks_spot.tags import Tags

_ANYWHERE = "0.0.0.0/0"


class Network(pulumi.ComponentResource):
    """In each zone, a large private subnet for nodes and pods, and a small public one for load balancers."""

    vpc: aws.ec2.Vpc
    """With DNS support and hostnames."""
    public_subnets: dict[str, aws.ec2.Subnet]
    """By zone."""
    private_subnets: dict[str, aws.ec2.Subnet]
    """By zone."""

    def __init__(
        self,
        name: str,
        *,
        cidr: pulumi.Input[IPv4Network],
        zones: Sequence[str],
        nat_gateways: int,
        region: str,
        tags: Tags,
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__("eks-spot:index:Network", name, None, opts)
        self._child = child = pulumi.ResourceOptions(parent=self)
        self._tags = tags
        self.vpc = aws.ec2.Vpc(
            name,
            cidr_block=derive(str, cidr),
            enable_dns_hostnames=True,
            enable_dns_support=True,
            tags=self._named(name),
            opts=child,
        )
        gateway = aws.ec2.InternetGateway(name, vpc_id=self.vpc.id, tags=self._named(name), opts=child)
        public_table = self._route_table(f"{name}-public")
        aws.ec2.Route(
            f"{name}-public",
            route_table_id=public_table.id,
            destination_cidr_block=_ANYWHERE,
            gateway_id=gateway.id,
            opts=child,
        )
        self.public_subnets = {
            zone: self._subnet(f"{name}-public-{zone}", zone, derive(public_range, zone, cidr), "elb", public_table)
            for zone in zones
        }

        nats = self._nat_gateways(name, nat_gateways, gateway)
        self.private_subnets = {}
        private_tables = []
        for zone in zones:
            private = f"{name}-private-{zone}"
            private_tables.append(table := self._route_table(private))
            nat_id = _nearest(self.public_subnets[zone].id, nats, otherwise=nats[0])
            aws.ec2.Route(
                private, route_table_id=table.id, destination_cidr_block=_ANYWHERE, nat_gateway_id=nat_id, opts=child
            )
            self.private_subnets[zone] = self._subnet(
                private, zone, derive(private_range, zone, cidr), "internal-elb", table
            )

        # ECR serves image layers from S3. Through NAT, each new spot node would pay for them by the gigabyte.
        aws.ec2.VpcEndpoint(
            f"{name}-s3",
            vpc_id=self.vpc.id,
            service_name=f"com.amazonaws.{region}.s3",
            vpc_endpoint_type="Gateway",
            route_table_ids=[table.id for table in private_tables],
            tags=self._named(f"{name}-s3"),
            opts=child,
        )
        self.register_outputs({"vpc_id": self.vpc.id})

    def _nat_gateways(self, name: str, count: int, gateway: aws.ec2.InternetGateway) -> list[aws.ec2.NatGateway]:
        """Each takes the first zone that has none, and stays there: a new zone must not change the way out."""
        subnets = list(self.public_subnets.values())
        after = pulumi.ResourceOptions(parent=self, depends_on=[gateway, *subnets])
        nats: list[aws.ec2.NatGateway] = []
        for own_name in (f"{name}-nat-{number + 1}" for number in range(count)):
            address = aws.ec2.Eip(own_name, domain="vpc", tags=self._named(own_name), opts=after)
            nat = aws.ec2.NatGateway(
                own_name,
                allocation_id=address.id,
                subnet_id=derive(_first_free, [each.id for each in subnets], [each.subnet_id for each in nats]),
                tags=self._named(own_name),
                opts=after.merge(pulumi.ResourceOptions(ignore_changes=["subnetId"])),
            )
            nats.append(nat)
        return nats

    def _named(self, name: str, more: Mapping[str, str] | None = None) -> Tags:
        return derive(lambda users: {**users, "Name": name, **(more or {})}, self._tags)

    def _route_table(self, name: str) -> aws.ec2.RouteTable:
        return aws.ec2.RouteTable(name, vpc_id=self.vpc.id, tags=self._named(name), opts=self._child)

    def _subnet(
        self, name: str, zone: str, cidr: pulumi.Input[str], balancer_role: str, table: aws.ec2.RouteTable
    ) -> aws.ec2.Subnet:
        tags = self._named(name, {f"kubernetes.io/role/{balancer_role}": "1"})
        subnet = aws.ec2.Subnet(
            name, vpc_id=self.vpc.id, availability_zone=zone, cidr_block=cidr, tags=tags, opts=self._child
        )
        aws.ec2.RouteTableAssociation(name, subnet_id=subnet.id, route_table_id=table.id, opts=self._child)
        return subnet


def _first_free(subnets: Sequence[str], taken: Sequence[str]) -> str:
    return next(subnet for subnet in subnets if subnet not in taken)


def _nearest(
    public_subnet: pulumi.Output[str], nats: Sequence[aws.ec2.NatGateway], otherwise: aws.ec2.NatGateway
) -> pulumi.Output[str]:
    """It looks at one at a time, so that a gateway which is yet to be made leaves the older routes known."""
    if not nats:
        return otherwise.id
    return pulumi.Output.all(public_subnet, nats[0].subnet_id).apply(
        lambda ids: nats[0].id if ids[0] == ids[1] else _nearest(public_subnet, nats[1:], otherwise)
    )
