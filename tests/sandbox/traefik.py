"""Traefik as four routers at once: for Gateway API, ingress-nginx annotations, plain Ingresses and its own CRDs."""

from __future__ import annotations

import os
from pathlib import Path

from tests.sandbox import certificates
from tests.sandbox.cluster import NAMESPACE, Cluster
from tests.sandbox.processes import PROGRAMS, answers, free_port
from tests.support.api import Api
from tests.support.manifests import GATEWAY_API, resource

DEFAULT_LAG_SECONDS = 0.5


def start_traefik(cluster: Cluster) -> tuple[str, str, int]:
    """Return the URL that takes traffic, the URL of Traefik's own API and metrics, and the port for TLS."""
    web_port, api_port, tls_port = free_port(), free_port(), free_port()
    lag = float(os.environ.get("PD_ROUTER_LAG") or DEFAULT_LAG_SECONDS)
    _create_shared_objects(cluster.api, web_port)
    command = [
        PROGRAMS / "traefik",
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
        f"--entrypoints.web.address=127.0.0.1:{web_port}",
        "--entrypoints.web.asdefault=true",
        f"--entrypoints.websecure.address=127.0.0.1:{tls_port}",
        f"--entrypoints.traefik.address=127.0.0.1:{api_port}",
        "--api.insecure=true",
        "--metrics.prometheus=true",
        "--log.nocolor=true",
        f"--providers.providersthrottleduration={round(lag * 1000)}ms",
        f"--providers.file.filename={_write_default_certificate(cluster)}",
        "--providers.file.watch=false",
        "--providers.kubernetesgateway=true",
        "--providers.kubernetescrd=true",
        "--providers.kubernetesingress=true",
        "--providers.kubernetesingress.ingressclass=traefik",
        "--providers.kubernetesingressnginx=true",
        "--providers.kubernetesingressnginx.httpentrypoint=web",
        # A retry would hide a request that was sent to a pod that had gone.
        "--providers.kubernetesingressnginx.proxynextupstream=off",
    ]
    # The SOCKS5 handshake tells the node which pod is meant, so no pod address is ever dialled.
    proxy = f"socks5://127.0.0.1:{cluster.socks_port}"
    env = {"KUBECONFIG": cluster.kubeconfig, "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
    cluster.processes.start("traefik", command, env)
    api_url = f"http://127.0.0.1:{api_port}"
    cluster.processes.wait_until("traefik", lambda: answers(f"{api_url}/metrics") and _has_gateway(cluster.api))
    return f"http://127.0.0.1:{web_port}", api_url, tls_port


def _write_default_certificate(cluster: Cluster) -> Path:
    """Without one, Traefik spends most of its time making an RSA key at every reload."""
    certificate, key = certificates.issue(cluster.client_ca, cluster.client_ca_key, cluster.directory, "traefik")
    store = {"defaultCertificate": {"certFile": certificate, "keyFile": key}}
    return cluster.write_json("traefik.yml", {"tls": {"stores": {"default": store}}})


def _create_shared_objects(api: Api, web_port: int) -> None:
    listener = {"name": "web", "protocol": "HTTP", "port": web_port, "allowedRoutes": {"namespaces": {"from": "All"}}}
    gateway_class = {"controllerName": "traefik.io/gateway-controller"}
    gateway = {"gatewayClassName": "traefik", "listeners": [listener]}
    api.create(resource(GATEWAY_API, "GatewayClass", None, "traefik", spec=gateway_class))
    api.create(resource(GATEWAY_API, "Gateway", NAMESPACE, "gateway", spec=gateway))
    for name, controller in (("nginx", "k8s.io/ingress-nginx"), ("traefik", "traefik.io/ingress-controller")):
        api.create(resource("networking.k8s.io/v1", "IngressClass", None, name, spec={"controller": controller}))


def _has_gateway(api: Api) -> bool:
    conditions = api.get("Gateway", NAMESPACE, "gateway").get("status", {}).get("conditions", [])
    return any(condition["type"] == "Programmed" and condition["status"] == "True" for condition in conditions)
