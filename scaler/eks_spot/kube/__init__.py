"""The only code that talks to Kubernetes, and the readers of its objects."""
