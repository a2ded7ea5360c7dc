"""ExistingCluster."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

import pulumi
import pulumi_aws as aws
import pulumi_eks as eks

from eks_spot import manifests
from eks_spot.catalog.instance_types import Architecture
from eks_spot.model.errors import BadInput, listed, one_of
from pulumi_eks_spot.addons import POD_IDENTITY_AGENT, Addons
from pulumi_eks_spot.arguments import Ids, as_list, check_name, checked_ids
from pulumi_eks_spot.arns import checked_arn
from pulumi_eks_spot.cluster_base import Cluster, NodeSite, PodSite, in_account_of, named_provider
from pulumi_eks_spot.existing_facts import facts_of
from pulumi_eks_spot.existing_subnets import look_up_subnets
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.kubeconfig import chosen_profile, new_kubeconfig, with_identity
from pulumi_eks_spot.lookups import refusal_of


class Agent(StrEnum):
    FIND = "find"
    INSTALL = "install"
    PRESENT = "present"


class ExistingCluster(Cluster):
    """A cluster that something else builds, for a SpotNodePool, a ClusterAutoscaler or a Scaler to join.

    :param cluster: A pulumi_eks.Cluster, an aws.eks.Cluster, or the name of a cluster in the provider's region.
    :param subnet_ids: For pools' nodes. A pool has groups in each of their zones. Without them it can have no pool.
    :param zones: By default those of `subnet_ids`, which it narrows. Needed if they hold Outputs.
    :param security_group_ids: For pools: those that the cluster's nodes have now, which often lack the group that EKS
        makes. By default a pulumi_eks.Cluster's node group.
    :param node_role_arn: A role that the cluster already lets in. By default each pool makes its own.
    :param pod_identity_agent: "find" requires the add-on, and is the default for a name. "install" adds it, and is the
        default for a resource. "present" takes your word.
    :param oidc_provider_arn: The cluster's. With it, pods get their roles through IRSA, and need no agent. By default
        they use Pod Identity.
    :param system_architecture: Of the nodes that the scaler will run on, for its image.
    :param kubeconfig: By default, one that runs `aws eks get-token`. Pools without GPUs never use it.
    :param kubeconfig_role_arn: A role for that command to assume. By default none.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: eks.Cluster | aws.eks.Cluster | pulumi.Input[str],
        subnet_ids: Ids | None = None,
        zones: Sequence[str] | None = None,
        security_group_ids: Ids | None = None,
        node_role_arn: pulumi.Input[str] | None = None,
        pod_identity_agent: str | None = None,
        oidc_provider_arn: pulumi.Input[str] | None = None,
        system_architecture: pulumi.Input[str] = "x86_64",
        kubeconfig: pulumi.Input[str] | None = None,
        kubeconfig_role_arn: pulumi.Input[str] | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        check_name(name, longest=32)
        usual_agent = Agent.FIND
        if isinstance(cluster, pulumi.Resource):
            opts, usual_agent = in_account_of(cluster, opts), Agent.INSTALL
        if isinstance(cluster, eks.Cluster) and security_group_ids is None:
            security_group_ids = [cluster.node_security_group_id]
        self._given_provider = named_provider(opts, "kubernetes")
        ways_in = {
            "kubeconfig": kubeconfig,
            "kubeconfig_role_arn": kubeconfig_role_arn,
            "a Kubernetes provider": self._given_provider,
        }
        if len(given := [way for way, value in ways_in.items() if value is not None]) > 1:
            raise BadInput(f"{listed(given)} are given, and each says how to reach the cluster; keep one")
        if kubeconfig_role_arn is not None:
            kubeconfig_role_arn = derive(checked_arn, "kubeconfig_role_arn", kubeconfig_role_arn, "role")
        if oidc_provider_arn is not None:
            oidc_provider_arn = derive(checked_arn, "oidc_provider_arn", oidc_provider_arn, "issuer")
        self._agent = one_of(Agent, "pod_identity_agent", pod_identity_agent or usual_agent)
        self.system_architecture = derive(one_of, Architecture, "system_architecture", system_architecture)
        self._security_group_ids = (
            None if security_group_ids is None else derive(checked_ids, "security_group_ids", security_group_ids, "sg")
        )
        self._node_role_arn = (
            None if node_role_arn is None else derive(checked_arn, "node_role_arn", node_role_arn, "role")
        )
        asked_zones = as_list("zones", zones, str)
        subject = cluster if isinstance(cluster, eks.Cluster | aws.eks.Cluster) else derive(_checked_name, cluster)

        super().__init__("eks-spot:index:ExistingCluster", name, opts)
        self._resource_name = name
        self._subnet_ids = {} if subnet_ids is None else look_up_subnets(subnet_ids, asked_zones, self)[1]
        self.zones = list(self._subnet_ids)
        self._facts = facts = facts_of(subject, self)
        derive(_check_region, facts.arn, self.region)
        self.kubernetes_version = facts.version
        if oidc_provider_arn is not None:
            self.oidc_provider_arn = derive(_of_issuer, oidc_provider_arn, facts.oidc_issuer)
        self.cluster_name, self.cluster_arn, self.endpoint, self.certificate_authority = (
            pulumi.Output.from_input(each)
            for each in (facts.name, facts.arn, facts.endpoint, facts.certificate_authority)
        )
        if kubeconfig is None:
            plain: pulumi.Input[str] = (
                cluster.kubeconfig_json
                if isinstance(cluster, eks.Cluster)
                else derive(new_kubeconfig, self.cluster_name, self.region, self.endpoint, self.certificate_authority)
            )
            kubeconfig = derive(with_identity, plain, chosen_profile(self), kubeconfig_role_arn)
        self.kubeconfig = pulumi.Output.from_input(kubeconfig)
        # If it was asked for, it stays for as long as this does, since other pods may come to count on it.
        self._agents = [self._install_agent()] if pod_identity_agent == Agent.INSTALL else []
        self.register_outputs({"cluster_name": self.cluster_name})

    @cached_property
    def _system_provider(self) -> pulumi.ProviderResource:
        """Made on first use, so that a program of pools alone needs no way into the cluster."""
        return self._given_provider or self._new_provider(f"{self._resource_name}-system", for_components=True)

    @cached_property
    def _node_site(self) -> NodeSite:
        if not self._subnet_ids:
            raise BadInput(f"{self._resource_name} has no subnet_ids; a pool needs those that its nodes should go in")
        if self._security_group_ids is None:
            raise BadInput(
                f"{self._resource_name} has no security_group_ids; give those that the cluster's nodes have now. "
                "They often lack the group that EKS makes, and could not reach a node that had only that one"
            )
        name, mode = self._facts.name, self._facts.authentication_mode
        if self._node_role_arn is None:
            name = derive(_with_access_entries, name, mode)
        else:
            derive(self._warn_unless_let_in, name, mode, self._node_role_arn)
        return NodeSite(
            cluster_name=name,
            subnet_ids=self._subnet_ids,
            security_group_ids=self._security_group_ids,
            service_cidr=derive(_service_cidr, self._facts.ip_family, self._facts.service_cidr),
            role_arn=self._node_role_arn,
        )

    @cached_property
    def _pod_site(self) -> PodSite:
        name, agents = self._facts.name, self._agents
        needed = self._agent if self.oidc_provider_arn is None else None
        if needed is Agent.INSTALL:
            agents = agents or [self._install_agent()]
        elif needed is Agent.FIND:
            name = derive(self._with_agent, name)
        return PodSite(cluster_name=name, placement=manifests.OFF_SPOT_PLACEMENT, after=agents)

    def _install_agent(self) -> aws.eks.Addon:
        addons = Addons(
            self._resource_name, cluster_name=self.cluster_name, kubernetes_version=self.kubernetes_version, parent=self
        )
        return addons.install(POD_IDENTITY_AGENT)

    def _with_agent(self, cluster: str) -> str:
        if refusal := refusal_of(aws.eks.get_addon, self, cluster_name=cluster, addon_name=POD_IDENTITY_AGENT):
            raise BadInput(
                f"the add-on {POD_IDENTITY_AGENT} was not found on {cluster} ({refusal}), so pods would get no AWS "
                'credentials; give pod_identity_agent="install", or "present" if the agent runs by other means, '
                "or oidc_provider_arn for IRSA"
            )
        return cluster

    def _warn_unless_let_in(self, cluster: str, mode: str, role_arn: str) -> None:
        # In any other mode the aws-auth ConfigMap may name it. And its entry may come later in this same update.
        if mode == "API" and refusal_of(aws.eks.get_access_entry, self, cluster_name=cluster, principal_arn=role_arn):
            pulumi.log.warn(
                f"No access entry was found on {cluster} for node_role_arn, {role_arn}, and nodes cannot join without "
                "one. Add an entry of type EC2_LINUX, or leave node_role_arn out.",
                self,
            )


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[0-9A-Za-z][\w-]{0,99}", name, re.ASCII):
        raise BadInput(f"cluster is {name!r}; give a pulumi_eks.Cluster, an aws.eks.Cluster, or an EKS cluster's name")
    return name


def _check_region(arn: str, region: str) -> None:
    if (own := arn.split(":")[3]) and own != region:
        raise BadInput(f"cluster is in {own}, and the AWS provider is for {region}; give opts a provider for {own}")


def _of_issuer(provider_arn: str, issuer: str) -> str:
    if issuer and issuer.removeprefix("https://") != manifests.issuer_of(provider_arn):
        raise BadInput(f"oidc_provider_arn is {provider_arn}; give the provider of the cluster's issuer, {issuer}")
    return provider_arn


def _service_cidr(ip_family: str | None, cidr: str) -> str:
    if ip_family == "ipv6":
        raise BadInput("the cluster's ip_family is 'ipv6', and a pool's nodes are set up for IPv4; use an IPv4 cluster")
    return cidr


def _with_access_entries(cluster: str, mode: str) -> str:
    if mode == "CONFIG_MAP":
        raise BadInput(
            f"the authentication mode of {cluster} is CONFIG_MAP, which has no access entries for a pool's own role; "
            "give node_role_arn, a role that aws-auth already maps, or change the mode to API_AND_CONFIG_MAP"
        )
    return cluster
