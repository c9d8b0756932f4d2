"""Boot etcd, the API server, the scheduler, the controller manager and the simulated node."""

from __future__ import annotations

import json
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

from tests.sandbox import certificates
from tests.sandbox.crds import default_crds, install_crds
from tests.sandbox.processes import PROGRAMS, Processes, free_port
from tests.sandbox.state import ClusterAccess
from tests.support import manifests

NAMESPACE = "sandbox"
CONTROLLERS = [
    "clusterrole-aggregation",
    "daemonset",
    "deployment",
    "disruption",
    "endpoint",  # the API server's service proxy still reads Endpoints
    "endpointslice",
    "garbagecollector",
    "horizontalpodautoscaling",
    "job",
    "namespace",
    "replicaset",
    "resourcequota",
    "serviceaccount",
    "statefulset",
    "ttl-after-finished",
]


class Cluster(ClusterAccess):
    """`with Cluster() as cluster:` gives a control plane and its node, with no router.

    `crds` replaces the usual CustomResourceDefinitions: `[]` for none, or `legacy_app_mesh_crds()`.
    """

    def __init__(self, crds: list[dict] | None = None) -> None:
        self._crds = default_crds() if crds is None else crds
        self.directory = Path(tempfile.mkdtemp(prefix="pd-sandbox-"))
        self._port = free_port()
        self.socks_port = free_port()
        self._tunnel_socket = self.directory / "tunnel.sock"
        ca_cert, ca_key = certificates.create_authority(self.directory)
        self._server_cert, self._server_key = certificates.issue(ca_cert, ca_key, self.directory, "server")
        log_dir = self.directory / "logs"
        log_dir.mkdir()
        self.processes = Processes(log_dir)
        super().__init__(
            server=f"https://127.0.0.1:{self._port}",
            token=secrets.token_hex(16),
            kubeconfig=str(self.directory / "kubeconfig"),
            ca_cert=ca_cert,
            client_ca=ca_cert,
            client_ca_key=ca_key,
            log_dir=str(log_dir),
        )

    def __enter__(self) -> Cluster:
        try:
            self._boot()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.processes.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def write_json(self, name: str, content: dict) -> Path:
        path = self.directory / name
        path.write_text(json.dumps(content), encoding="utf-8")
        return path

    def _boot(self) -> None:
        self.write_json("kubeconfig", manifests.kubeconfig(self.server, self.token, self.ca_cert))
        self._start_api_server(self._start_etcd())
        self.api.create(manifests.namespace(NAMESPACE))
        self._start_scheduler()
        metrics_port = self._start_node()
        install_crds(self.api, self._crds)
        self._register_metrics_api(metrics_port)
        # Last, because its garbage collector and namespace controller stall on an API that is not yet available.
        self._start_controller_manager()

    def _start_etcd(self) -> str:
        client_url, peer_url = (f"http://127.0.0.1:{port}" for port in (free_port(), free_port()))
        command = [
            PROGRAMS / "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={client_url}",
            f"--advertise-client-urls={client_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
        ]
        self.processes.start("etcd", command)
        return client_url

    def _start_api_server(self, etcd_url: str) -> None:
        tokens = self.directory / "tokens.csv"
        tokens.write_text(f"{self.token},admin,admin,system:masters\n", encoding="utf-8")
        command = [
            PROGRAMS / "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            f"--tls-cert-file={self._server_cert}",
            f"--tls-private-key-file={self._server_key}",
            f"--client-ca-file={self.client_ca}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._server_key}",
            f"--service-account-signing-key-file={self._server_key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            # Both need progress reports, which this etcd cannot give.
            "--feature-gates=WatchList=false,SizeBasedListCostEstimate=false",
            # The administrator, who makes nearly every call, is exempt from its limits but not from its bookkeeping.
            "--enable-priority-and-fairness=false",
            "--disable-admission-plugins=TaintNodesByCondition",
            f"--egress-selector-config-file={self._write_egress_configuration()}",
        ]
        self.processes.start("kube-apiserver", command)
        self.processes.wait_until("kube-apiserver", lambda: self.api.request("GET", "/readyz"))

    def _write_egress_configuration(self) -> Path:
        """Whatever the API server sends to a pod or a Service goes to the node, since no such host exists."""
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(self._tunnel_socket)}}}
        configuration = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        }
        return self.write_json("egress.json", configuration)

    def _start_scheduler(self) -> None:
        # Nothing provisions volumes here, so a pod must not wait for its claim to be bound.
        without_volumes = [{"name": name} for name in ("VolumeBinding", "VolumeZone", "NodeVolumeLimits")]
        configuration = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 1000, "burst": 2000},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"plugins": {"multiPoint": {"disabled": without_volumes}}}],
        }
        path = self.write_json("scheduler.json", configuration)
        self.processes.start("kube-scheduler", [PROGRAMS / "kube-scheduler", f"--config={path}", "--secure-port=0"])

    def _start_node(self) -> int:
        metrics_port = free_port()
        settings = {
            "server": self.server,
            "token": self.token,
            "ca_cert": self.ca_cert,
            "socks_port": self.socks_port,
            "tunnel_socket": str(self._tunnel_socket),
            "metrics_port": metrics_port,
            "metrics_cert": self._server_cert,
            "metrics_key": self._server_key,
        }
        command = [sys.executable, "-m", "tests.sandbox.node", self.write_json("node.json", settings)]
        self.processes.start("node", command)
        self.processes.wait_until("node", self._tunnel_socket.exists)
        return metrics_port

    def _register_metrics_api(self, port: int) -> None:
        name = "v1beta1.metrics.k8s.io"
        service = {"type": "ExternalName", "externalName": "localhost"}
        self.api.create(manifests.resource("v1", "Service", NAMESPACE, "metrics", spec=service))
        registration = {
            "group": "metrics.k8s.io",
            "version": "v1beta1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "insecureSkipTLSVerify": True,
            "service": {"namespace": NAMESPACE, "name": "metrics", "port": port},
        }
        self.api.create(manifests.resource("apiregistration.k8s.io/v1", "APIService", None, name, spec=registration))
        self.processes.wait_until("kube-apiserver", lambda: self.api.serves("PodMetrics"))

    def _start_controller_manager(self) -> None:
        command = [
            PROGRAMS / "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(CONTROLLERS)}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
            "--horizontal-pod-autoscaler-sync-period=1s",
            "--horizontal-pod-autoscaler-downscale-stabilization=2s",
            "--horizontal-pod-autoscaler-cpu-initialization-period=0s",
            "--horizontal-pod-autoscaler-initial-readiness-delay=0s",
        ]
        self.processes.start("kube-controller-manager", command)
        # One of its controllers fills in this role's rules.
        self.processes.wait_until("kube-controller-manager", lambda: self.api.get("ClusterRole", None, "view")["rules"])
