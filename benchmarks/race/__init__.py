"""The sidecar against the real Karpenter, on the same scenarios in the lab."""
