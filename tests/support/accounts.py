"""Accounts with no more rights than examples/rbac.yml gives."""

from __future__ import annotations

import base64
from collections.abc import Callable
from pathlib import Path

from tests.sandbox import ClusterAccess
from tests.support import manifests
from tests.support.api import Api
from tests.support.examples import example_objects
from tests.support.waiting import wait_for

USER = "alice"


def service_account_token(api: Api, namespace: str, name: str) -> str:
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
    return api.request("POST", path, {"spec": {}})["status"]["token"]


def limited_account(api: Api, namespace: str, keep_rule: Callable[[dict], bool] = lambda rule: True) -> str:
    """Apply the example, bind USER to its Role too, and return a token of its ServiceAccount."""
    account, binding, role = example_objects("rbac.yml", namespace)
    role["rules"] = list(filter(keep_rule, role["rules"]))
    api.create(account)
    _grant(api, role, binding)
    return service_account_token(api, namespace, account["metadata"]["name"])


def grant_features(api: Api, namespace: str) -> None:
    binding, role = example_objects("rbac-features.yml", namespace)
    _grant(api, role, binding)


def _grant(api: Api, role: dict, binding: dict) -> None:
    api.create(role)
    api.create({**binding, "subjects": [*binding["subjects"], {"kind": "User", "name": USER}]})
    rule = role["rules"][0]
    act = {"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][-1]}
    question = {"user": USER, "resourceAttributes": {"namespace": role["metadata"]["namespace"], **act}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for(lambda: api.request("POST", path, {"spec": question})["status"]["allowed"], what="the Role to apply")


def kubeconfig_for(cluster: ClusterAccess, user: dict) -> dict:
    kubeconfig = manifests.kubeconfig(cluster.server, "", cluster.ca_cert)
    kubeconfig["users"][0]["user"] = user
    return kubeconfig


def inline_certificate(cluster: ClusterAccess, folder: Path) -> dict:
    """A kubeconfig's entry for USER. No file of the key remains."""
    user = {}
    for part, name in zip(("certificate", "key"), cluster.client_certificate(folder, USER), strict=True):
        user[f"client-{part}-data"] = base64.b64encode(Path(name).read_bytes()).decode()
        Path(name).unlink()
    return user
