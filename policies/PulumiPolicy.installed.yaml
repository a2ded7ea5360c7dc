# The wheel installs this as share/eks-spot/policies/PulumiPolicy.yaml, whichever tool made the environment.
description: The known mistakes of EKS on spot instances with the Cluster Autoscaler
version: 0.1.0
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: ../../..
