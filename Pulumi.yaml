name: eks-spot
description: An EKS cluster on spot instances that scales up by price and consolidates
runtime:
  name: python
  options:
    toolchain: uv
main: infra
requiredPulumiVersion: ">=3.226.0"
config:
  kubernetesVersion:
    type: string
    default: "1.36"
    description: The cluster's Kubernetes version. The Cluster Autoscaler's follows it.
  addonVersions:
    type: object
    default: {}
    description: >-
      Pinned versions by add-on, such as coredns. Any other keeps EKS's default until kubernetesVersion changes.
  amiRelease:
    type: string
    default: ""
    description: >-
      A release of EKS's node image, such as v20260930, or `latest` to follow EKS at each update. A new image replaces
      the pools' nodes. Empty means that they keep their image until kubernetesVersion changes.
  zones:
    type: array
    items:
      type: string
    default: []
    description: >-
      Availability zones, at least two. Empty means the region's first three that EKS supports, or those of subnetIds.
      Zones can be added later, and not removed.
  subnetIds:
    type: array
    items:
      type: string
    default: []
    description: Subnets of a VPC of your own, in at least two zones. Empty means that the stack builds a VPC.
  vpcCidr:
    type: string
    default: ""
    description: >-
      The range of the VPC that the stack builds, from /16 to /20. Empty means 10.0.0.0/16.
      It cannot be changed once the cluster exists.
  natGateways:
    type: integer
    default: 0
    description: >-
      Of the VPC that the stack builds. With one for each zone, the cluster keeps its way out when a zone fails.
      0 means the least, which is one.
  publicEndpoint:
    type: boolean
    default: true
    description: With false, the API can only be reached through the VPC, so Pulumi must run there.
  publicAccessCidrs:
    type: array
    items:
      type: string
    default: []
    description: >-
      Who may reach the API's public endpoint. Include wherever Pulumi runs. Empty means anyone, who must still sign in.
  privateAccessCidrs:
    type: array
    items:
      type: string
    default: []
    description: Who may reach the API's private endpoint, beside the VPC itself.
  adminArns:
    type: array
    items:
      type: string
    default: []
    description: IAM roles and users that administer the cluster, beside its creator.
  irsa:
    type: boolean
    default: false
    description: Whether the stack's pods get their roles through an OIDC provider, instead of Pod Identity.
  kmsKeyArn:
    type: string
    default: ""
    description: A KMS key for the API's data. Empty means a key of AWS's. EKS can neither change it nor take it off.
  logTypes:
    type: array
    items:
      type: string
    default: []
    description: Control-plane logs for CloudWatch, of api, audit, authenticator, controllerManager and scheduler.
  schedulerScoring:
    type: string
    default: ""
    description: "`MostAllocated` has the scheduler fill nodes; `LeastAllocated` spreads pods. Empty leaves it to EKS."
  tags:
    type: object
    default: {}
    description: For the network, the control plane and the nodes. Set one with `pulumi config set --path tags.team web`.
  systemInstanceType:
    type: string
    default: t3.medium
    description: The type of the two on-demand nodes that run the autoscaler and the add-ons.
  sizes:
    type: array
    items:
      type: string
    default: []
    description: The spot pool's shapes as vCPUs and GiB, such as 4x16. Empty means six that suit most workloads.
  minOnDemandNodes:
    type: integer
    default: 0
    description: So many of the pool's on-demand nodes always run.
  maxNodes:
    type: integer
    default: 50
    description: The most nodes that the spot pool may have, its on-demand fallback included.
  maxVcpus:
    type: integer
    default: 0
    description: The most vCPUs that the pool may have. 0 means as many as maxNodes allows.
  scalerMode:
    type: string
    default: "on"
    description: "`on` ranks the groups and consolidates; `observe` only logs what it would do; `off` deploys no scaler."
  scalerPreset:
    type: string
    default: balanced
    description: "How large a saving is worth a move: `eager`, `balanced` or `calm`."
  scalerSettings:
    type: object
    default: {}
    description: >-
      Overrides of the preset, which docs/settings.md lists. Set one with
      `pulumi config set --path scalerSettings.max_moves_per_hour 4`.
  scalerImage:
    type: string
    default: ""
    description: A scaler image that is already built. Empty means that Docker builds one into a new ECR repository.
  scalerInterruptionQueue:
    type: boolean
    default: true
    description: >-
      Whether the scaler gets AWS's notices, through an SQS queue, and drains the nodes that AWS takes.
      Set it to false if aws-node-termination-handler does that.
  scalerPriceFile:
    type: string
    default: ""
    description: >-
      A CSV file of prices, as a path from this folder, for a cluster that cannot reach the Pricing API.
      Empty means that all prices come from AWS.
  autoscalerImage:
    type: string
    default: ""
    description: A Cluster Autoscaler image. Empty means the release that matches kubernetesVersion.
