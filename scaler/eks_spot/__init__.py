"""Everything in pulumi-eks-spot that needs no Pulumi: the `eks-spot` command and the sidecar."""

__version__ = "0.1.0"
