"""Applications from the repositories of Argo Rollouts, Flagger and Kruise, in the folder PD_CORPUS if there is one."""

from __future__ import annotations

import base64
import os
import re
from pathlib import Path

import pytest
import yaml

from tests.sandbox.processes import ROOT

CORPUS = Path(os.environ.get("PD_CORPUS") or ROOT.parent / "shared" / "corpus")
NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in CORPUS.glob("*/*.yaml"))
needs_corpus = pytest.mark.skipif(not NAMES, reason="the corpus is no part of the project; set PD_CORPUS")
# A file's name tells which controller flags its authors had.
_PROVIDERS = {
    "gatewayapi": "gatewayapi:v1",
    "linkerd": "gatewayapi:v1beta1",
    **{n: n for n in ("kuma", "contour", "nginx")},
}


def text_of(name: str) -> str:
    return (CORPUS / f"{name}.yaml").read_text(encoding="utf-8")


def defaults_of(name: str, metrics_server: str = "http://prometheus.monitoring:9090") -> dict:
    provider = next((provider for word, provider in _PROVIDERS.items() if word in name), "istio")
    return {"provider": provider, "metrics_server": metrics_server}


def localised(name: str, namespace: str, url: str, prometheus: str | None = None) -> list[dict]:
    """With the sandbox's images, gateway and host, and with `url` for every address that something would ask."""
    replacements = {
        "image": "shop:v1",
        "namespace": namespace,
        "url": url,
        "address": prometheus or url,
        "secretUrl": base64.b64encode(url.encode()).decode(),
        "hostnames": [f"{namespace}.test"],
        "parentRefs": [{"name": "gateway", "namespace": "sandbox"}],
        "gatewayRefs": [{"name": "gateway", "namespace": "sandbox"}],
        "minReadySeconds": 0,
    }

    def replaced(value: object, key: str = "") -> object:
        if key in replacements:
            return replacements[key]
        if isinstance(value, dict):
            return {name: replaced(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [replaced(item, key.removesuffix("s") if key == "hosts" else "") for item in value]
        return f"{namespace}.test" if key == "host" and re.search(r"\.(com|io|local|test)$", str(value)) else value

    documents = [replaced(each) for each in yaml.safe_load_all(text_of(name)) if each]
    for document in documents:
        document["metadata"]["namespace"] = namespace
        if document["kind"] == "HTTPRoute":
            document["spec"]["parentRefs"] = replacements["parentRefs"]
        document["apiVersion"] = re.sub(r"(gateway\.networking\.k8s\.io)/.*", r"\1/v1", document["apiVersion"])
    return documents


def ordinary(documents: list[dict]) -> list[dict]:
    return [each for each in documents if not re.match(r"argoproj|flagger|rollouts\.kruise", each["apiVersion"])]
