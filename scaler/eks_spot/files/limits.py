"""How much a file may hold. docs/formats.md states each of these."""

CLUSTER_MIB = 8192
"""At 20 kB a pod, the 150,000 that Kubernetes supports are 3 GB."""
OBJECT_MIB = 16
"""etcd stores none above 1.5 MiB."""
TABLE_MIB = 512
OTHER_MIB = 64

GZIP_RATIO = 250
"""Deflate reaches 1,000 only on what repeats exactly. Objects that differ in nothing but their names stay below 200."""
GZIP_ANY_RATIO_MIB = 32

LEVELS = 100
ALIASED_MIB = 64
LINE_CHARACTERS = 65_536
CELL_CHARACTERS = 1000
