"""What kube-scheduler would do."""
