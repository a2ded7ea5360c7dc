description: The known mistakes of EKS on spot instances with the Cluster Autoscaler
version: 0.1.0
runtime:
  name: python
  options:
    toolchain: uv
