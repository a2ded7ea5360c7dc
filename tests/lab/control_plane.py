"""Real etcd, kube-apiserver, scheduler and controller manager, with kwok for the kubelets."""

import base64
import json
import secrets
import ssl
from pathlib import Path

import httpx2
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.lab.programs import free_port, installed, wait_for

SERVICE_CIDR = "172.20.0.0/16"
KUBERNETES_VERSION = "1.35"
"""What the labs ask the product for. The control plane is 1.34, which serves all that the 1.35 autoscaler watches."""
SCORINGS = ("default", "MostAllocated")


class ControlPlane:
    def __init__(self, folder, processes):
        self._folder, self._processes, self._port = folder, processes, free_port()
        self._certificate = folder / "certificates" / "apiserver.crt"
        self.server = f"https://127.0.0.1:{self._port}"
        self.kubeconfig = folder / "kubeconfig"
        self._resources, self.programs = {}, {}

    def start(self, scoring="default"):
        self.start_api_server()
        self.start_kubelets()
        self.start_controllers(scoring)

    def start_api_server(self):
        self.token = token = secrets.token_hex()
        self._start_api_server(token)
        self.wait_for("the API server's certificate", self._certificate.with_suffix(".key").exists)
        self.api = self.client(headers={"Authorization": f"Bearer {token}"}, timeout=60)
        self.wait_for("the API server", self._is_ready)
        self.write_kubeconfig(self.kubeconfig, {"token": token})

    def start_kubelets(self):
        admin, stages = f"--kubeconfig={self.kubeconfig}", Path(__file__).with_name("kwok.yaml")
        # With node leases, kwok passes over for good whatever it sees before a node's new lease is in its cache.
        self._run(
            "kwok",
            [installed("kwok"), admin, f"--config={stages}", "--manage-all-nodes", "--node-lease-duration-seconds=0"],
            {"HOME": str(self._folder)},
        )

    def start_controllers(self, scoring="default"):
        common = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400"]
        self._run("scheduler", [installed("kube-scheduler"), f"--config={self._scheduler_config(scoring)}", *common])
        no_heartbeats = "--node-monitor-grace-period=24h"
        self._run(
            "controllers",
            [installed("kube-controller-manager"), f"--kubeconfig={self.kubeconfig}", no_heartbeats, *common],
        )
        self.wait_for("the controllers", lambda: self.get("/api/v1/namespaces/kube-public/serviceaccounts/default"))

    def restart_api_server(self):
        (old := self.programs["kube-apiserver"]).kill()
        old.wait()
        # A new cache starts with no history. From etcd, the record of availability can resume with no gap.
        self._run("kube-apiserver", [*old.args, "--watch-cache-sizes=pods#0"])
        self.wait_for("the API server", self._is_ready)

    def check(self):
        """Fails if one of its programs has exited, which a test would otherwise see only as a long wait."""
        for name, child in self.programs.items():
            assert child.poll() is None, (
                f"{name} exited with {child.returncode}; see {self._processes.folder / name}.log"
            )

    def wait_for(self, what, condition, seconds=120):
        return wait_for(what, lambda: self.check() or condition(), seconds)

    @property
    def authority(self):
        return base64.b64encode(self._certificate.read_bytes()).decode()

    def client(self, **options):
        verify = ssl.create_default_context(cafile=self._certificate)
        return httpx2.Client(base_url=self.server, verify=verify, limits=httpx2.Limits(), **options)

    def get(self, path):
        reply = self.api.get(path)
        return None if reply.status_code == 404 else _checked(reply)

    def items(self, path, **params):
        return _checked(self.api.get(path, params=params))["items"]

    def create(self, path, body):
        return _checked(self.api.post(path, json=body))

    def patch(self, path, body):
        return _checked(self.api.patch(path, json=body, headers={"Content-Type": "application/merge-patch+json"}))

    def delete(self, path):
        if (reply := self.api.delete(path)).status_code != 404:
            _checked(reply)

    def add(self, manifest):
        """Creates an object of any kind."""
        return self.create(self.collection_of(manifest), manifest)

    def collection_of(self, manifest):
        version = manifest["apiVersion"]
        prefix = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if prefix not in self._resources:
            self._resources[prefix] = [each for each in self.get(prefix)["resources"] if "/" not in each["name"]]
        (resource,) = (each for each in self._resources[prefix] if each["kind"] == manifest["kind"])
        if resource["namespaced"]:
            prefix += f"/namespaces/{manifest['metadata'].get('namespace', 'default')}"
        return f"{prefix}/{resource['name']}"

    def token_of(self, namespace, service_account, **spec):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        return self.create(path, {"spec": {"expirationSeconds": 86_400, **spec}})["status"]["token"]

    def kubeconfig_of(self, namespace, service_account):
        path = self._folder / f"kubeconfig-{service_account}-{secrets.token_hex(3)}"
        self.write_kubeconfig(path, {"token": self.token_of(namespace, service_account)})
        return path

    def write_kubeconfig(self, path, user, server=None):
        cluster = {"server": server or self.server, "certificate-authority-data": self.authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        path.write_text(json.dumps(config))

    def _scheduler_config(self, scoring):
        assert scoring in SCORINGS, f"scoring is {scoring!r}; use one of {SCORINGS}"
        fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": scoring}}}
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 200, "burst": 400},
            "profiles": [{"pluginConfig": [] if scoring == "default" else [fit]}],
        }
        (path := self._folder / "scheduler.json").write_text(json.dumps(config))
        return path

    def _start_api_server(self, token):
        here, store, peer = self._folder, f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        (here / "accounts.key").write_bytes(key)
        (here / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        etcd = {
            "data-dir": here / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
        }
        api_server = {
            "etcd-servers": store,
            "cert-dir": self._certificate.parent,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": self._port,
            "token-auth-file": here / "tokens.csv",
            "authorization-mode": "RBAC",
            "enable-admission-plugins": "ExtendedResourceToleration",  # as on EKS
            "service-cluster-ip-range": SERVICE_CIDR,
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": here / "accounts.key",
            "service-account-signing-key-file": here / "accounts.key",
            "feature-gates": "SizeBasedListCostEstimate=false,WatchList=false",  # Debian's etcd is too old for these
        }
        self._start("etcd", etcd)
        self._start("kube-apiserver", api_server)

    def _start(self, name, flags):
        self._run(name, [installed(name), *(f"--{flag}={value}" for flag, value in flags.items())])

    def _run(self, name, command, environment=None):
        self.programs[name] = self._processes.start(name, command, environment)

    def _is_ready(self):
        try:
            return self.api.get("/readyz").is_success
        except httpx2.TransportError:
            return False


def _checked(reply):
    assert reply.is_success, f"{reply.request.method} {reply.request.url}: {reply.text}"
    return reply.json()
