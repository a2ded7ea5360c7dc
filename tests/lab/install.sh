#!/usr/bin/env bash
# Installs the lab's programs outside the checkout. Each is kept by version, so a second run takes a second.
# Needs micromamba and, unless the lab's bin folder holds etcd and promtool already, Debian's apt-get as root.
# With --karpenter it also builds what only benchmarks.race needs.
set -euo pipefail

home=${EKS_SPOT_LAB_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/pulumi-eks-spot/lab}
export GOTOOLCHAIN=go1.27.3 CGO_ENABLED=0 GOFLAGS=-buildvcs=false
mkdir -p "$home/bin"

PULUMI=v3.277.0
BRIDGE=v3.120.0
KUBERNETES_PROVIDER=v4.0.0-20260115033456-f47bc2d6f199
KUBERNETES_SDK=v4.24.0
KWOK=v0.8.0
KARPENTER=v1.15.2
KUBERNETES=1.34.3
TERRAFORM_AWS=6.46.0
OPENTOFU=1.11.5

# go_program NAME VERSION RECIPE: runs RECIPE in an empty module; the recipe writes the executable to "$1".
go_program() {
  local built=$home/$1-$2/$1 module
  if [ ! -x "$built" ]; then
    echo "Building $1 $2"
    module=$(mktemp -d)
    (cd "$module" && go mod init lab 2>/dev/null && "$3" "$module/program")
    install -D "$module/program" "$built"
    rm -rf "$module"
  fi
  ln -sf "$built" "$home/bin/$1"
}

# conda_package NAME VERSION EXECUTABLE...
conda_package() {
  local prefix=$home/$1-$2 name
  if [ ! -e "$prefix/complete" ]; then
    rm -rf "$prefix"
    micromamba create --quiet --yes --no-deps --prefix "$prefix" --override-channels --channel conda-forge "$1=$2"
    touch "$prefix/complete"
  fi
  for name in "${@:3}"; do
    ln -sf "$(find "$prefix" -type f -name "$name*" -perm -u+x -print -quit)" "$home/bin/$name"
  done
}

# debian_program EXECUTABLE PACKAGE...: from the first of those that this Debian has.
# Unpacked rather than installed: the package would start a system service.
debian_program() {
  local folder package
  [ -x "$home/bin/$1" ] && return
  [ -n "${apt_is_current:-}" ] || apt-get update -qq
  apt_is_current=yes folder=$(mktemp -d)
  for package in "${@:2}"; do
    (cd "$folder" && apt-get download -qq "$package") && break
  done
  dpkg-deb --extract "$folder"/*.deb "$folder"
  install "$folder/usr/bin/$1" "$home/bin/"
  rm -rf "$folder"
}

build_kwok() {
  go get -tool "sigs.k8s.io/kwok/cmd/kwok@$KWOK"
  # Its controllers fill one unlocked cache of types on first use, so a start among nodes and pods can crash it.
  # This fills the cache before they run.
  cp "$(go list -f '{{.Dir}}' sigs.k8s.io/kwok/cmd/kwok)/main.go" .
  cat >warm.go <<'GO'
package main

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kwok/pkg/utils/cel"
)

func init() {
	_, err := cel.NewEnvironment(cel.EnvironmentConfig{
		Types:       cel.DefaultTypes,
		Conversions: cel.DefaultConversions,
		Funcs:       cel.DefaultFuncs,
		Methods:     cel.FuncsToMethods(cel.DefaultFuncs),
		Vars:        map[string]any{"node": &corev1.Node{}, "pod": &corev1.Pod{}},
	})
	if err != nil {
		panic(err)
	}
}
GO
  go build -ldflags="-s -w" -o "$1" .
}

build_karpenter() {
  local source
  go get -tool "sigs.k8s.io/karpenter/kwok@$KARPENTER"
  source=$(go list -f '{{.Dir}}' sigs.k8s.io/karpenter/kwok)
  install -D -m 644 -t "$home/karpenter-$KARPENTER/crds" "$source"/{charts,apis}/crds/*.yaml
  go build -ldflags="-s -w" -o "$1" sigs.k8s.io/karpenter/kwok
}

build_pulumi() {
  go get -tool "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi@$PULUMI"
  go build -ldflags="-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$PULUMI" \
    -o "$1" github.com/pulumi/pulumi/pkg/v3/cmd/pulumi
}

build_bridge() {
  # A dependency's own replace directives do not apply here, and the bridge needs this one.
  go mod edit -replace \
    github.com/hashicorp/terraform-plugin-sdk/v2=github.com/pulumi/terraform-plugin-sdk/v2@v2.0.0-20250923233607-7f1981c8674a
  go get -tool "github.com/pulumi/pulumi-terraform-bridge/v3/dynamic@$BRIDGE"
  go build -ldflags="-s -w" -o "$1" github.com/pulumi/pulumi-terraform-bridge/v3/dynamic
}

build_kubernetes_provider() {
  # kinds.go imports the Go SDK of every API group, which takes twenty minutes to compile.
  # Only yaml.v2 and helm.v4 resources need it, and the project uses neither.
  go mod download "github.com/pulumi/pulumi-kubernetes/sdk/v4@$KUBERNETES_SDK"
  cp -r --no-preserve=mode "$(go env GOMODCACHE)/github.com/pulumi/pulumi-kubernetes/sdk/v4@$KUBERNETES_SDK" sdk
  cat >sdk/go/kubernetes/yaml/v2/kinds.go <<'GO'
package v2

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func IsListKind(apiVersion, kind string) bool { return false }

func RegisterResource(*pulumi.Context, string, string, string, pulumi.Input, ...pulumi.ResourceOption) (pulumi.CustomResource, error) {
	return nil, errors.New("the lab's Kubernetes provider is built without yaml.v2 and helm.v4")
}
GO
  # The module lacks the generated schema that its own main embeds.
  cat >main.go <<'GO'
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() { provider.Serve("kubernetes", "4.24.1", []byte("{}"), nil) }
GO
  go mod edit -replace github.com/pulumi/pulumi-kubernetes/sdk/v4=./sdk
  go get "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider@$KUBERNETES_PROVIDER"
  go build -ldflags="-s -w" -o "$1" .
}

debian_program etcd etcd-server
debian_program promtool promtool prometheus # its own package from Debian 13
conda_package kubernetes-server "$KUBERNETES" kube-apiserver kube-scheduler kube-controller-manager
conda_package terraform-provider-aws "$TERRAFORM_AWS" terraform-provider-aws
conda_package opentofu "$OPENTOFU" tofu
if ! command -v go >/dev/null; then
  [ -d "$home/go" ] || micromamba create --quiet --yes --prefix "$home/go" --override-channels --channel conda-forge go-nocgo
  PATH=$home/go/bin:$PATH
fi
go_program kwok "$KWOK-warm" build_kwok
go_program pulumi "$PULUMI" build_pulumi
go_program pulumi-resource-terraform-provider "$BRIDGE" build_bridge
go_program pulumi-resource-kubernetes "$KUBERNETES_PROVIDER" build_kubernetes_provider
if [ "${1:-}" = --karpenter ]; then
  go_program karpenter "$KARPENTER" build_karpenter
fi
echo "The lab's programs are in $home/bin"
