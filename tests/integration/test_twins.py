"""The canary under real policies: the API server's validation and RBAC, the scheduler, and TLS through Traefik."""

from __future__ import annotations

import contextlib
import http.server
import ssl
import threading
from collections.abc import Iterator
from pathlib import Path

from tests.sandbox import certificates
from tests.sandbox.node.network import FORWARD_ANNOTATION
from tests.support import manifests, policies
from tests.support.accounts import kubeconfig_for, limited_account
from tests.support.app import SAFE_SETTLE, App, ended
from tests.support.policies import WEB, made_by_us, unequal_treatment
from tests.support.sweep import Scenario, http_route_receivers, kill_sweep, only_the_image_changed


def under_policies(app: App) -> None:
    app.install_web(*policies.network_policies(app.namespace), policies.budget(app.namespace), replicas=2)


def receivers_treated_alike(app: App) -> set[str]:
    assert unequal_treatment(app) == []
    return http_route_receivers(app)


def no_twin_is_left(app: App, promoted: bool) -> None:
    assert made_by_us(app) == {}
    only_the_image_changed(app, promoted)


TestKillSweep = kill_sweep(Scenario(under_policies, receivers_treated_alike, no_twin_is_left))


def test_the_example_role_releases_under_policies_which_treat_the_canary_as_stable(app):
    under_policies(app)
    app.variables["kubeconfig"] = kubeconfig_for(app.sandbox, {"token": limited_account(app.api, app.namespace)})
    app.wait_at(50)
    assert (len(made_by_us(app, "NetworkPolicy")), len(made_by_us(app, "PodDisruptionBudget"))) == (3, 1)
    assert unequal_treatment(app) == []
    ended(app.run("release"), "promoted")
    no_twin_is_left(app, promoted=True)


def test_three_replicas_that_keep_apart_are_promoted_on_five_nodes(app):
    deployment = manifests.deployment(app.namespace, replicas=3)
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": policies.pods(WEB)}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    deployment["spec"]["template"]["spec"]["affinity"] = apart
    app.install(deployment, manifests.service(app.namespace), manifests.http_route(app.namespace))
    app.wait_at(100, wait_timeout=20)
    assert len({pod["spec"]["nodeName"] for pod in app.pods("shop:v2")}) == 3
    ended(app.run("release", wait_timeout=20), "promoted")
    app.assert_clean("shop:v2")


@contextlib.contextmanager
def tls_server(version: str, certificate: str, key: str) -> Iterator[dict]:
    """Yields the pod metadata that hands a pod's connections to it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            body = f'{{"version": "{version}"}}'.encode()
            head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            self.wfile.write(head.encode() + body)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {"annotations": {FORWARD_ANNOTATION: str(server.server_port)}}
        finally:
            server.shutdown()


def test_every_request_reaches_pods_that_speak_only_tls(app, tmp_path):
    ns, (authority, authority_key) = app.namespace, certificates.create_authority(tmp_path)
    identity = certificates.issue(authority, authority_key, tmp_path, "web")
    trusted = manifests.resource("v1", "ConfigMap", ns, "ca", data={"ca.crt": Path(authority).read_text()})
    references = [{"group": "", "kind": "ConfigMap", "name": "ca"}]
    policy = policies.backend_tls(ns, hostname="localhost", caCertificateRefs=references)
    with tls_server("v1", *identity) as old, tls_server("v2", *identity) as new:
        deployment = manifests.deployment(ns, replicas=2)
        deployment["spec"]["template"]["metadata"].update(old)
        app.install(trusted, policy, deployment, manifests.service(ns), manifests.http_route(ns))
        with app.load() as load:
            app.wait_at(50, patch={"metadata": new}, settle=SAFE_SETTLE)
            app.await_share("v2", 50)
            ended(app.run("abort", settle=SAFE_SETTLE), "aborted", succeeded=True)
    assert (load.failed, set(load.versions)) == ([], {"v1", "v2"})
    assert made_by_us(app) == {}
