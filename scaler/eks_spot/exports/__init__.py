"""What the components would declare, as files for Terraform, eksctl, kubectl and the AWS CLI."""
