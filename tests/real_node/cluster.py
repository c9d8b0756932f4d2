"""Boot the control plane, and then the programs of a real node. Only the node's process 1 does this."""

from __future__ import annotations

import os
import resource
import sys
from pathlib import Path

from tests.real_node.settings import (
    BRIDGE,
    KUBERNETES,
    NODE_ADDRESS,
    NODE_NAME,
    POD_RANGE,
    REGISTRY,
    RUNTIME,
    SEARCH_PATH,
    SERVICE_RANGE,
    VERSION,
)
from tests.sandbox.cluster import NAMESPACE, Cluster
from tests.sandbox.crds import default_crds, install_crds
from tests.sandbox.processes import Processes, answers
from tests.support import manifests

CRD_GROUPS = ("gateway.networking.k8s.io", "traefik.io")
VOLUME_PLUGINS = "/var/lib/kubelet/volume-plugins"  # the default is outside the folders that the node covers
PROXY_HEALTH = "127.0.0.1:10256"
DNS_HEALTH = "127.0.0.1:10253"
CONTAINERD_SETTINGS = """
version = 2
disabled_plugins = [
  "io.containerd.internal.v1.opt",
  "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.snapshotter.v1.zfs",
]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{registry}/pause:1"
restrict_oom_score_adj = true  # lowering a score needs CAP_SYS_RESOURCE
disable_apparmor = true
cni = {{bin_dir = "{runtime}/usr/lib/cni", conf_dir = "{directory}/cni"}}
registry = {{config_path = "{directory}/registries"}}
"""
# containerd ignores this file unless it has a host table.
REGISTRY_SETTINGS = f'server = "http://{REGISTRY}"\n[host."http://{REGISTRY}"]\n'
DNS_SETTINGS = """
cluster.local {{
  ready {health}
  kubernetes cluster.local {{
    kubeconfig {kubeconfig} sandbox
  }}
}}
"""


def _is_at_least(minor: int) -> bool:
    return int(VERSION.split(".")[1]) >= minor


class NodeProcesses(Processes):
    def start(self, name: str, command: list[str | Path], env: dict[str, str] | None = None) -> None:
        # Pods have real addresses here, so Traefik must not use the simulated node's proxy.
        common = {"PATH": os.pathsep.join([*SEARCH_PATH, os.environ["PATH"]]), "NO_PROXY": "*"}
        super().start(name, command, {**common, **(env or {})})


class RealCluster(Cluster):
    """The sandbox's certificates, kubeconfig and etcd, with Kubernetes's usual controllers and admission."""

    def __init__(self) -> None:
        super().__init__([crd for crd in default_crds() if crd["spec"]["group"] in CRD_GROUPS])
        self.processes = NodeProcesses(Path(self.log_dir))

    def _boot(self) -> None:
        self.write_json("kubeconfig", manifests.kubeconfig(self.server, self.token, self.ca_cert))
        self.processes.start("registry", [sys.executable, "-m", "tests.real_node.registry"])
        self._start_containerd()
        self._start_api_server(self._start_etcd())
        self._start_kubelet()
        self._start_proxy()
        self._start_dns()
        self._start_client("kube-scheduler", "--leader-elect=false", "--secure-port=0")
        self.api.create(manifests.namespace(NAMESPACE))
        install_crds(self.api, self._crds)
        self._start_controller_manager()

    def wait_until_ready(self) -> None:
        self.processes.wait_until("kube-controller-manager", lambda: self.api.list("ServiceAccount", NAMESPACE))
        self.processes.wait_until("kubelet", self._takes_pods)
        self.processes.wait_until("kube-proxy", lambda: answers(f"http://{PROXY_HEALTH}/healthz"))
        self.processes.wait_until("coredns", lambda: answers(f"http://{DNS_HEALTH}/ready"))

    def _takes_pods(self) -> bool:
        """A new Node has a taint until it is ready."""
        node = self.api.get("Node", None, NODE_NAME)
        return bool(node) and not node["spec"].get("taints")

    def _write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def _start_client(self, program: str, *options: str) -> None:
        self.processes.start(program, [KUBERNETES / program, f"--kubeconfig={self.kubeconfig}", *options])

    def _start_containerd(self) -> None:
        addresses = {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": SERVICE_RANGE}]}
        bridge = {"type": "bridge", "bridge": BRIDGE, "isGateway": True, "hairpinMode": True, "ipam": addresses}
        (self.directory / "cni").mkdir()
        self.write_json("cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
        # An image that names no registry comes from ours too.
        for registry in (REGISTRY, "docker.io"):
            self._write(f"registries/{registry}/hosts.toml", REGISTRY_SETTINGS)
        settings = CONTAINERD_SETTINGS.format(registry=REGISTRY, runtime=RUNTIME, directory=self.directory)
        command = [RUNTIME / "usr/bin/containerd", f"--config={self._write('containerd.toml', settings)}"]
        self.processes.start("containerd", command)

    def _start_api_server(self, etcd_url: str) -> None:
        tokens = self._write("tokens.csv", f"{self.token},admin,admin,system:masters\n")
        kubelet_cert, kubelet_key = self.client_certificate(self.directory, "kube-apiserver", ["system:masters"])
        command = [
            KUBERNETES / "kube-apiserver",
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
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            "--endpoint-reconciler-type=none",
            # These need progress reports, which this etcd cannot give.
            "--feature-gates=WatchList=false" + (",SizeBasedListCostEstimate=false" if _is_at_least(34) else ""),
            "--kubelet-preferred-address-types=Hostname",
            f"--kubelet-client-certificate={kubelet_cert}",
            f"--kubelet-client-key={kubelet_key}",
        ]
        self.processes.start("kube-apiserver", command)
        self.processes.wait_until("kube-apiserver", lambda: self.api.request("GET", "/readyz"))

    def _start_kubelet(self) -> None:
        settings = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "address": "127.0.0.1",
            "tlsCertFile": self._server_cert,
            "tlsPrivateKeyFile": self._server_key,
            "authentication": {"x509": {"clientCAFile": self.client_ca}},
            "cgroupDriver": "cgroupfs",
            "clusterDNS": [NODE_ADDRESS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "volumePluginDir": VOLUME_PLUGINS,
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            # Neither of these can be raised without CAP_SYS_RESOURCE.
            "oomScoreAdj": 0,
            "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
            # The disk is the machine's. That others fill it must not cost pods or images.
            "evictionHard": {"memory.available": "100Mi"},
            "imageGCHighThresholdPercent": 100,
        }
        self.processes.wait_until("containerd", Path("/run/containerd/containerd.sock").exists)
        options = [f"--config={self.write_json('kubelet.json', settings)}", f"--node-ip={NODE_ADDRESS}"]
        self._start_client("kubelet", *options)

    def _start_proxy(self) -> None:
        options = [
            "--proxy-mode=nftables",
            f"--cluster-cidr={POD_RANGE}",
            f"--bind-address={NODE_ADDRESS}",
            f"--healthz-bind-address={PROXY_HEALTH}",
            "--oom-score-adj=0",
            "--conntrack-max-per-core=0",  # any other value sets the size of the whole machine's table
        ]
        if not _is_at_least(31):
            options.append("--feature-gates=NFTablesProxyMode=true")
        # It looks for its Node at the start, and backs off for seconds if that is missing.
        self.processes.wait_until("kubelet", lambda: self.api.get("Node", None, NODE_NAME))
        self._start_client("kube-proxy", *options)

    def _start_dns(self) -> None:
        settings = self._write("Corefile", DNS_SETTINGS.format(health=DNS_HEALTH, kubeconfig=self.kubeconfig))
        self.processes.start("coredns", [KUBERNETES / "coredns", f"-conf={settings}"])

    def _start_controller_manager(self) -> None:
        self._start_client(
            "kube-controller-manager",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
            f"--root-ca-file={self.ca_cert}",
            f"--service-account-private-key-file={self._server_key}",
            f"--flex-volume-plugin-dir={VOLUME_PLUGINS}",
        )
