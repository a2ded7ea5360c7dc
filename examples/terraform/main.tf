# A pool of spot groups, with on-demand fallback, for an EKS cluster that exists:
#
#   eks-spot shapes --format tfvars --cluster prod --zones us-east-1a,us-east-1b > pool.auto.tfvars
#   tofu init && tofu apply

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

provider "aws" {
  region = var.region
}

data "aws_eks_cluster" "this" {
  name = var.cluster_name
}

locals {
  version = data.aws_eks_cluster.this.version

  joining = jsonencode({
    apiVersion = "node.eks.aws/v1alpha1"
    kind       = "NodeConfig"
    spec = {
      cluster = {
        name                 = var.cluster_name
        apiServerEndpoint    = data.aws_eks_cluster.this.endpoint
        certificateAuthority = data.aws_eks_cluster.this.certificate_authority[0].data
        cidr                 = data.aws_eks_cluster.this.kubernetes_network_config[0].service_ipv4_cidr
      }
    }
  })
}

data "aws_ssm_parameter" "image" {
  for_each = toset([for group in var.node_groups : "${group.architecture}/${group.ami_variant}"])

  name = join("/", [
    "/aws/service/eks/optimized-ami/${local.version}/amazon-linux-2023/${each.key}",
    var.ami_release == null ? "recommended" : "amazon-eks-node-al2023-${replace(each.key, "/", "-")}-${local.version}-${var.ami_release}",
    "image_id",
  ])
}

resource "aws_launch_template" "nodes" {
  for_each = var.node_groups

  name                   = each.value.name
  image_id               = data.aws_ssm_parameter.image["${each.value.architecture}/${each.value.ami_variant}"].insecure_value
  vpc_security_group_ids = var.security_group_ids

  # nodeadm merges the two parts.
  user_data = base64encode(<<-MIME
    MIME-Version: 1.0
    Content-Type: multipart/mixed; boundary="PART"

    --PART
    Content-Type: application/node.eks.aws

    ${local.joining}
    --PART
    Content-Type: application/node.eks.aws

    ${each.value.node_config}
    --PART--
  MIME
  )

  iam_instance_profile {
    arn = var.instance_profile_arn
  }

  # One hop keeps pods that are not on the host network away from the node's credentials.
  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  block_device_mappings {
    device_name = "/dev/xvda"

    ebs {
      volume_size           = each.value.disk_gib
      volume_type           = "gp3"
      encrypted             = true
      delete_on_termination = true
    }
  }
}

resource "aws_autoscaling_group" "nodes" {
  for_each = var.node_groups

  name                = each.value.name
  vpc_zone_identifier = var.subnet_ids[each.value.zone]

  # No desired capacity: an apply would write it over the autoscaler's.
  min_size = each.value.min_size
  max_size = each.value.max_size

  # AWS drains nothing. With these, it never picks a node to end.
  protect_from_scale_in = true
  suspended_processes   = ["AZRebalance"]

  # A spot shortage must not fail an apply.
  wait_for_capacity_timeout = "0"

  mixed_instances_policy {
    launch_template {
      launch_template_specification {
        launch_template_id = aws_launch_template.nodes[each.key].id
        version            = aws_launch_template.nodes[each.key].latest_version
      }

      dynamic "override" {
        for_each = each.value.instance_types
        content {
          instance_type = override.value
        }
      }
    }

    instances_distribution {
      on_demand_base_capacity                  = 0
      on_demand_percentage_above_base_capacity = each.value.on_demand_percentage
      on_demand_allocation_strategy            = each.value.on_demand_allocation_strategy
      spot_allocation_strategy                 = each.value.spot_allocation_strategy
    }
  }

  dynamic "tag" {
    for_each = each.value.tags
    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = contains(each.value.propagated_tags, tag.key)
    }
  }
}

# Holds each instance that a group ends until the scaler has drained it.
resource "aws_autoscaling_lifecycle_hook" "drain" {
  for_each = { for key, group in var.node_groups : key => group if var.termination_hook }

  name                   = "eks-spot-drain"
  autoscaling_group_name = aws_autoscaling_group.nodes[each.key].name
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_TERMINATING"
  heartbeat_timeout      = 300
  default_result         = "CONTINUE"
}
