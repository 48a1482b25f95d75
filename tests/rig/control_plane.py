"""Kubernetes' etcd, API server and controllers on loopback."""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import trustme

from tests.programs import program, running
from tests.rig.processes import free_port, wait_until

CONTROLLERS = (
    "statefulset,deployment,replicaset,job,disruption,serviceaccount,garbagecollector,"
    "pvc-protection"
)


class ControlPlane:
    def __init__(self, folder):
        self.folder, self.authority = folder, trustme.CA()
        self.port, self.token = free_port(), secrets.token_hex()
        self.url, self.kubeconfig = f"https://127.0.0.1:{self.port}", folder / "kubeconfig"
        self.authority.cert_pem.write_to_path(folder / "ca.pem")
        self.trust = ssl.create_default_context(cafile=folder / "ca.pem")
        self._opener = build_opener(ProxyHandler({}), HTTPSHandler(context=self.trust))
        cluster = {"server": self.url, "certificate-authority": str(folder / "ca.pem")}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def call(self, path, body=None, method=None):
        """GET, or POST a body. A PATCH is merged."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        data = body and json.dumps(body).encode()
        with self._opener.open(Request(self.url + path, data, headers, method=method)) as reply:
            return json.load(reply)

    def has(self, path):
        with suppress(OSError):
            return self.call(path)

    def helm(self, *arguments):
        """Start Helm, and return its process."""
        with (self.folder / "helm.log").open("wb") as log:
            command = [program("helm"), "--kubeconfig", self.kubeconfig, *arguments]
            return subprocess.Popen(command, env={"HOME": self.folder}, stdout=log, stderr=log)


@contextmanager
def control_plane(folder):
    plane, pem = ControlPlane(folder), folder / "server.pem"
    issued = plane.authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    issued.private_key_and_cert_chain_pem.write_to_path(pem)
    (folder / "tokens.csv").write_text(f"{plane.token},admin,admin,system:masters\n")
    etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))

    with ExitStack() as stack:

        def start(name, **options):
            flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
            stack.enter_context(running([program(name), *flags], folder / f"{name}.log"))

        start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peers,
        )
        start(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=plane.port,
            tls_cert_file=pem,
            tls_private_key_file=pem,
            token_auth_file=folder / "tokens.csv",
            authorization_mode="RBAC",
            service_account_issuer=plane.url,
            service_account_key_file=pem,
            service_account_signing_key_file=pem,
            service_cluster_ip_range="10.0.0.0/24",
        )
        wait_until(lambda: plane.has("/api/v1/namespaces/default"), f"the API, in {folder}", 180)
        start(
            "kube-controller-manager",
            kubeconfig=plane.kubeconfig,
            controllers=CONTROLLERS,
            leader_elect="false",
            secure_port=0,
        )
        yield plane
