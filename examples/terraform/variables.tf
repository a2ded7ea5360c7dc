# `eks-spot shapes --format tfvars` gives these three.

variable "cluster_name" {
  type = string
}

variable "region" {
  type = string
}

variable "node_groups" {
  description = "Each has one shape, market and zone. The tags are true as long as node_config and disk_gib are used."
  type = map(object({
    name                          = string
    zone                          = string
    min_size                      = number
    max_size                      = number
    on_demand_percentage          = number
    on_demand_allocation_strategy = string
    spot_allocation_strategy      = string
    architecture                  = string
    ami_variant                   = string
    disk_gib                      = number
    instance_types                = list(string)
    node_config                   = string
    tags                          = map(string)
    propagated_tags               = set(string)
  }))
}

# The rest are yours to give.

variable "subnet_ids" {
  description = "The nodes' subnets, by zone."
  type        = map(list(string))
}

variable "security_group_ids" {
  description = "Those that the cluster's nodes have now."
  type        = list(string)
}

variable "instance_profile_arn" {
  description = "Of a role that the cluster already lets in as a node."
  type        = string
}

variable "ami_release" {
  description = "Such as v20260930. Without it, each apply takes EKS's newest image, and the scaler replaces older nodes."
  type        = string
  default     = null
}

variable "termination_hook" {
  description = "Whether the scaler runs in mode on, with its queue. Without it, a hook only delays each termination."
  type        = bool
  default     = false
}
