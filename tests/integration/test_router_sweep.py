"""The kill sweep, for each router and for an experiment."""

from __future__ import annotations

import pytest

from tests.sandbox import Cluster
from tests.sandbox.crds import legacy_app_mesh_crds
from tests.support.newer_routers import NEWER_EXAMPLES
from tests.support.router_contract import MATCH, MATCHING
from tests.support.router_examples import EXAMPLES, OLDER_EXAMPLES, AppMeshController
from tests.support.sweep import Scenario, kill_sweep


def sweep_of(name: str, *steps: object) -> type:
    example = {**EXAMPLES, **OLDER_EXAMPLES, **NEWER_EXAMPLES}[name]

    def install(app):
        example.install(app)
        app.variables.update(steps=list(steps), kubeconfig=app.sandbox.kubeconfig)

    def receivers(app) -> set[str]:
        outcomes = [example.where(app), example.where(app, headers=MATCHING[0])]
        return {service for outcome in outcomes for service in (*outcome.shares, *outcome.mirrors)}

    install.__qualname__ = name  # the sweep's seed
    served = example.router in ("nginx", "traefik", "traefik_ingress") or name == "httproute"
    return kill_sweep(Scenario(install, receivers, loaded=served, sample=1 if name in NEWER_EXAMPLES else 2))


@pytest.fixture(name="app_mesh_controller")
def running_app_mesh_controller(api):
    with AppMeshController(api):
        yield


BOTH = {"match": MATCH, "weight": 50}

TestGatewayExperiment = sweep_of("httproute", {"experiment": {"pods": 1, "weight": 10}, "match": MATCH, "sticky": True})
TestGrpc = sweep_of("grpcroute", BOTH)
TestNginx = sweep_of("nginx", BOTH)
TestAlb = sweep_of("alb", {**BOTH, "sticky": True})
TestIstioByHost = sweep_of("istio_host", {**BOTH, "mirror": 10, "sticky": True})
TestIstioBySubset = sweep_of("istio_subset", BOTH)
TestIngressRoute = sweep_of("ingressroute", {**BOTH, "mirror": 10, "sticky": True})
TestTraefikService = sweep_of("traefikservice", BOTH)
TestSmi = sweep_of("smi", {"match": MATCH})
TestEmissary = sweep_of("emissary", {**BOTH, "mirror": 10})
TestOpenShift = sweep_of("openshift", 50)
TestTraefikIngress = sweep_of("traefik_ingress", {**BOTH, "mirror": 10, "sticky": True})
TestContour = sweep_of("contour", BOTH)
TestApisix = sweep_of("apisix", BOTH)
TestVirtualServer = sweep_of("virtualserver", 50)
TestVirtualServerRoute = sweep_of("virtualserverroute", 50)
TestTcpRoute = sweep_of("tcproute", 50)
TestTlsRoute = sweep_of("tlsroute", 50)
TestIngressRouteTcp = sweep_of("traefik_tcp", 50)
TestAppMesh = pytest.mark.usefixtures("app_mesh_controller")(sweep_of("appmesh", BOTH))


class TestAppMeshV1beta1(sweep_of("appmesh_v1beta1", 50)):
    @pytest.fixture(name="sandbox")
    def legacy_cluster(self):
        """Its CRDs have the same names as those of v1beta2."""
        with Cluster(legacy_app_mesh_crds()) as cluster:
            yield cluster
