"""Plain, immutable descriptions of a cluster, its groups and their prices. Times are seconds since the epoch."""
