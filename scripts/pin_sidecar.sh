#!/usr/bin/env bash
# Pins the `sidecar` dependency group of pyproject.toml, with hashes, for the sidecar's image.
set -euo pipefail
cd "$(dirname "$0")/.."
{
  echo "# Written by scripts/pin_sidecar.sh."
  uv export --quiet --upgrade --only-group sidecar --no-emit-project --no-header --no-annotate
} >scaler/eks_spot/requirements.txt
