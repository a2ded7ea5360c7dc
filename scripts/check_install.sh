#!/usr/bin/env bash
# Installs the package as users do, outside the checkout, and uses it. Needs the programs of tests/lab/install.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
exec uv run --no-sync python -m tests.installs
