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


class ControlPlane:
    def __init__(self, folder, processes):
        self._folder, self._processes, self._port = folder, processes, free_port()
        self._certificate = folder / "certificates" / "apiserver.crt"
        self.server = f"https://127.0.0.1:{self._port}"
        self.kubeconfig = folder / "kubeconfig"

    def start(self):
        self.token = token = secrets.token_hex()
        self._start_api_server(token)
        wait_for("the API server's certificate", self._certificate.with_suffix(".key").exists)
        self.api = httpx2.Client(
            base_url=self.server,
            verify=ssl.create_default_context(cafile=self._certificate),
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
        )
        wait_for("the API server", self._is_ready)
        self._write_kubeconfig(self.kubeconfig, token)
        admin = f"--kubeconfig={self.kubeconfig}"
        common = [admin, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400"]
        stages = Path(__file__).with_name("kwok.yaml")
        self._processes.start("scheduler", [installed("kube-scheduler"), *common])
        self._processes.start("controllers", [installed("kube-controller-manager"), *common])
        self._processes.start(
            "kwok",
            [installed("kwok"), admin, f"--config={stages}", "--manage-all-nodes", "--node-lease-duration-seconds=40"],
            {"HOME": str(self._folder)},
        )
        wait_for("the controllers", lambda: self.get("/api/v1/namespaces/default/serviceaccounts/default"))

    @property
    def authority(self):
        return base64.b64encode(self._certificate.read_bytes()).decode()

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

    def kubeconfig_of(self, namespace, service_account):
        request = {"spec": {"expirationSeconds": 86_400}}
        issued = self.create(f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token", request)
        path = self._folder / f"kubeconfig-{service_account}-{secrets.token_hex(3)}"
        self._write_kubeconfig(path, issued["status"]["token"])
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
        for name, flags in [("etcd", etcd), ("kube-apiserver", api_server)]:
            self._processes.start(name, [installed(name), *(f"--{flag}={value}" for flag, value in flags.items())])

    def _is_ready(self):
        try:
            return self.api.get("/readyz").is_success
        except httpx2.TransportError:
            return False

    def _write_kubeconfig(self, path, token):
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [
                {"name": "lab", "cluster": {"server": self.server, "certificate-authority-data": self.authority}}
            ],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        path.write_text(json.dumps(config))


def _checked(reply):
    assert reply.is_success, f"{reply.request.method} {reply.request.url}: {reply.text}"
    return reply.json()
