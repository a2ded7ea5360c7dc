#!/usr/bin/env bash
# Builds the wheel and runs the demo from it. Then does what the sidecar's Dockerfile does, without Docker,
# and checks that all of the scaler imports on those pins alone.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_ENDPOINT_URL=http://127.0.0.1:9 AWS_EC2_METADATA_DISABLED=true

uv build --quiet --wheel --out-dir "$scratch"
cd "$scratch"
uv venv --quiet whole
uv pip install --quiet --python whole ./*.whl
whole/bin/eks-spot demo | tail -n 6
test -s eks-spot-demo.html
uv pip install --quiet --python whole "$(echo ./*.whl)[policies]"
whole/bin/python -c 'import pulumi_eks_spot_policies as pack; print(len(pack.policies()), "policies")'

mkdir app
cp -r whole/lib/python*/site-packages/eks_spot app/
test -f app/eks_spot/Dockerfile -a -f app/eks_spot/.dockerignore
uv venv --quiet sidecar
uv pip install --quiet --python sidecar --require-hashes --only-binary=:all: --requirement app/eks_spot/requirements.txt
PYTHONPATH=app sidecar/bin/python -c 'import eks_spot.runtime, eks_spot.aws.prices'
PYTHONPATH=app sidecar/bin/python -m eks_spot --version
