"""What pulumi-aws calls things, against what Terraform and the dynamic bridge call them."""

TERRAFORM_NAMES = {
    "aws:autoscaling/group:Group": "aws_autoscaling_group",
    "aws:autoscaling/lifecycleHook:LifecycleHook": "aws_autoscaling_lifecycle_hook",
    "aws:cloudwatch/eventRule:EventRule": "aws_cloudwatch_event_rule",
    "aws:cloudwatch/eventTarget:EventTarget": "aws_cloudwatch_event_target",
    "aws:ec2/eip:Eip": "aws_eip",
    "aws:ec2/internetGateway:InternetGateway": "aws_internet_gateway",
    "aws:ec2/launchTemplate:LaunchTemplate": "aws_launch_template",
    "aws:ec2/natGateway:NatGateway": "aws_nat_gateway",
    "aws:ec2/route:Route": "aws_route",
    "aws:ec2/routeTable:RouteTable": "aws_route_table",
    "aws:ec2/routeTableAssociation:RouteTableAssociation": "aws_route_table_association",
    "aws:ec2/securityGroup:SecurityGroup": "aws_security_group",
    "aws:ec2/subnet:Subnet": "aws_subnet",
    "aws:ec2/vpc:Vpc": "aws_vpc",
    "aws:ec2/vpcEndpoint:VpcEndpoint": "aws_vpc_endpoint",
    "aws:ecr/repository:Repository": "aws_ecr_repository",
    "aws:eks/accessEntry:AccessEntry": "aws_eks_access_entry",
    "aws:eks/accessPolicyAssociation:AccessPolicyAssociation": "aws_eks_access_policy_association",
    "aws:eks/addon:Addon": "aws_eks_addon",
    "aws:eks/cluster:Cluster": "aws_eks_cluster",
    "aws:eks/nodeGroup:NodeGroup": "aws_eks_node_group",
    "aws:eks/podIdentityAssociation:PodIdentityAssociation": "aws_eks_pod_identity_association",
    "aws:iam/instanceProfile:InstanceProfile": "aws_iam_instance_profile",
    "aws:iam/openIdConnectProvider:OpenIdConnectProvider": "aws_iam_openid_connect_provider",
    "aws:iam/role:Role": "aws_iam_role",
    "aws:iam/rolePolicy:RolePolicy": "aws_iam_role_policy",
    "aws:iam/rolePolicyAttachment:RolePolicyAttachment": "aws_iam_role_policy_attachment",
    "aws:sqs/queue:Queue": "aws_sqs_queue",
    "aws:ec2/getInstanceType:getInstanceType": "aws_ec2_instance_type",
    "aws:ec2/getInstanceTypeOfferings:getInstanceTypeOfferings": "aws_ec2_instance_type_offerings",
    "aws:ec2/getSubnet:getSubnet": "aws_subnet",
    "aws:ec2/getVpc:getVpc": "aws_vpc",
    "aws:eks/getAccessEntry:getAccessEntry": "aws_eks_access_entry",
    "aws:eks/getAddon:getAddon": "aws_eks_addon",
    "aws:eks/getAddonVersion:getAddonVersion": "aws_eks_addon_version",
    "aws:eks/getCluster:getCluster": "aws_eks_cluster",
    "aws:ecr/getAuthorizationToken:getAuthorizationToken": "aws_ecr_authorization_token",
    "aws:index/getAvailabilityZones:getAvailabilityZones": "aws_availability_zones",
    "aws:index/getCallerIdentity:getCallerIdentity": "aws_caller_identity",
    "aws:index/getPartition:getPartition": "aws_partition",
    "aws:index/getRegion:getRegion": "aws_region",
    "aws:servicequotas/getServiceQuota:getServiceQuota": "aws_servicequotas_service_quota",
    "aws:ssm/getParameter:getParameter": "aws_ssm_parameter",
}

LISTS_OF_ONE = {"aws:eks/cluster:Cluster": {"certificateAuthority": "certificateAuthorities"}}
"""Properties that are one object in pulumi-aws, and a list under another name in the bridge."""
RENAMED = {"aws:ec2/securityGroup:SecurityGroup": {"ingress": "ingresses", "egress": "egresses"}}
TOO_NEW = {"aws:eks/cluster:Cluster": ("kubeSchedulerConfig",)}
"""Inputs that pulumi-aws has and the lab's provider lacks. The bridge keeps them in the state, and sends nothing."""


def bridged(token):
    name = "".join(word.capitalize() for word in TERRAFORM_NAMES[token].split("_")[1:])
    return f"aws:index/get{name}:get{name}" if ":get" in token else f"aws:index/{name[0].lower()}{name[1:]}:{name}"
