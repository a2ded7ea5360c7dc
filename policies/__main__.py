from pulumi_policy import PolicyPack

from pulumi_eks_spot_policies import policies

PolicyPack("eks-spot", policies())
