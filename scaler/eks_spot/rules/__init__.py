"""The mistakes that both the policy pack and `eks-spot doctor` look for. Each reads its own input, and asks here."""
