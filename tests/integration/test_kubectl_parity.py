"""Given the same kubeconfigs, we and the real kubectl call the same server as the same user. No cluster is needed."""

from __future__ import annotations

import base64
import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._cluster import credentials
from ansible_collections.progressive.delivery.plugins.module_utils._errors import Refused
from tests.sandbox.processes import PROGRAMS
from tests.support.front_desk import FrontDesk, Plugin, forget_the_environment, saved, transport

NAMES = ("a", "b", "c")
UNVERIFIED = {"insecure-skip-tls-verify": True}  # or each connection would load the system's authorities


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    forget_the_environment(monkeypatch, tmp_path)


@pytest.fixture(name="desk")
def running_desk(tmp_path):
    with FrontDesk(tmp_path) as desk:
        yield desk


def kubectl(*arguments: str) -> subprocess.CompletedProcess:
    command = [PROGRAMS / "kubectl", *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120, check=False)


def random_kubeconfig(dice: random.Random, file: int) -> dict:
    """Every server, token and namespace tells which file and entry it came from."""

    def entries(kind: str, make) -> list[dict] | None:
        names = dice.sample(NAMES, dice.choice([0, 2, 3, 3]))
        names += names[:1] * (dice.random() < 0.02)
        return [{"name": name, kind: make(f"{name}{file}")} for name in names] or dice.choice([None, []])

    def context(label: str) -> dict:
        namespace = dice.choice([{}, {"namespace": ""}, *[{"namespace": f"ns-{label}"}] * 2])
        return {"cluster": dice.choice(NAMES), "user": dice.choice([*NAMES, *NAMES, ""]), **namespace}

    return {
        **dice.choice([{}, {"apiVersion": "v1", "kind": "Config", "preferences": {}}]),
        **dice.choice([{}, *({"current-context": name} for name in ("", None, *NAMES, *NAMES))]),
        "contexts": entries("context", context),
        "clusters": entries("cluster", lambda label: {"server": f"https://{label}.invalid", **UNVERIFIED}),
        "users": entries("user", lambda label: {"token": label, **dice.choice([{}, {"as": f"as-{label}"}])}),
    }


def random_list(dice: random.Random, folder: Path) -> str:
    paths = []
    for file in range(dice.randint(1, 4)):
        content = random_kubeconfig(dice, file)
        paths.append(saved(folder / f"{file}/config", dice.choice([content, json.dumps(content)])))
    blanks = [saved(folder / "empty", ""), saved(folder / "comment", "# none\n"), os.devnull, "missing", ""]
    paths += dice.sample([*blanks, *paths], dice.randint(0, 3))
    dice.shuffle(paths)
    return os.pathsep.join(os.path.relpath(path) if path and dice.random() < 0.3 else path for path in paths)


def kubectls_choice(context: str) -> dict | None:
    view = kubectl("config", "view", "--minify", "--raw", "--output=json", f"--context={context}")
    if view.returncode:
        return None
    config = json.loads(view.stdout)
    user = config["users"][0]["user"] if config["users"] else {}
    return {
        "context": config["current-context"],
        "server": config["clusters"][0]["cluster"]["server"],
        "user": (user.get("token", ""), user.get("as")),
        "namespace": config["contexts"][0]["context"].get("namespace", "default"),
    }


def our_choice(context: str) -> dict | None:
    try:
        connection = transport(context=context).connection
    except Refused:
        return None
    headers = dict(connection.headers)
    return {
        "context": credentials.find_target(credentials.with_environment({"context": context})).context,
        "server": connection.host,
        "user": (headers.get("Authorization", "").removeprefix("Bearer "), headers.get("Impersonate-User")),
        "namespace": connection.namespace,
    }


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 400), marks=pytest.mark.soak)], ids=["some", "many"]
)
def test_generated_lists_give_kubectls_context_server_user_and_namespace(seeds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours, kubectls = {}, {}
    for seed in seeds:
        dice = random.Random(seed)
        monkeypatch.setenv("KUBECONFIG", random_list(dice, tmp_path / str(seed)))
        context = dice.choice(["", "", "", *NAMES[:1]])
        ours[seed], kubectls[seed] = our_choice(context), kubectls_choice(context)
    assert ours == kubectls
    assert len(seeds) / 2 < sum(map(bool, kubectls.values())) < len(seeds), "most lists are usable, and some are not"


def inline(path: str) -> str:
    return base64.encodebytes(Path(path).read_bytes()).decode()


TOKEN = {"token": "static"}
PAIR = {"client-certificate": "alice.crt", "client-key": "alice.key"}
NO_CA = {"certificate-authority": None}
EXTRA = {"example.org/scope": ["read", "write"], "100% é": ["ü"]}
# Each gives a user's and a cluster's fields. Relative paths are from the desk's folder.
HONOURED = {
    "token": lambda desk, plugin: (TOKEN, {}),
    "tokenFile": lambda desk, plugin: ({"tokenFile": "token"}, {}),
    "tokenFile over token": lambda desk, plugin: ({**TOKEN, "tokenFile": "token"}, {}),
    "token for a missing tokenFile": lambda desk, plugin: ({**TOKEN, "tokenFile": "none"}, {}),
    "empty fields": lambda desk, plugin: ({"token": "", "tokenFile": "token", "as-user-extra": {}, "exec": None}, {}),
    "unknown fields": lambda desk, plugin: ({**TOKEN, "As": "bob", "extensions": []}, {"colour": 1}),
    "password": lambda desk, plugin: ({"username": "é", "password": "a:ü"}, {}),
    "username alone": lambda desk, plugin: ({"username": "bob"}, {}),
    "certificate": lambda desk, plugin: (PAIR, {"certificate-authority": "ca.crt"}),
    "certificate and token": lambda desk, plugin: ({**PAIR, **TOKEN}, {}),
    "inline": lambda desk, plugin: (
        {"client-certificate-data": inline(desk.certificate), "client-key-data": inline(desk.key)},
        {**NO_CA, "certificate-authority-data": inline(desk.ca_cert)},
    ),
    "as": lambda desk, plugin: ({**TOKEN, "as": "zoë"}, {}),
    "as-groups": lambda desk, plugin: ({**TOKEN, "as": "bob", "as-groups": ["a,b", "c"]}, {}),
    "as-uid and extra": lambda desk, plugin: ({**TOKEN, "as": "bob", "as-uid": "7", "as-user-extra": EXTRA}, {}),
    "exec": lambda desk, plugin: (plugin.user(), {}),
    "exec by a relative path": lambda desk, plugin: (plugin.user(command="./plugin"), {}),
    "exec with env": lambda desk, plugin: (plugin.user(args=["x"], env=[{"name": "WHO", "value": "bob"}]), {}),
    "token over exec": lambda desk, plugin: ({**TOKEN, **plugin.user()}, {}),
    "password over exec": lambda desk, plugin: ({"username": "a", "password": "b", **plugin.user()}, {}),
    "certificate over exec": lambda desk, plugin: ({**PAIR, **plugin.user()}, {}),
    "a path in the server": lambda desk, plugin: (TOKEN, {"server": f"{desk.url}/k8s/one/"}),
    "tls-server-name": lambda desk, plugin: (TOKEN, {"tls-server-name": "localhost", "disable-compression": True}),
    "insecure": lambda desk, plugin: (TOKEN, {**NO_CA, "insecure-skip-tls-verify": True, "tls-server-name": "other"}),
}


@pytest.mark.parametrize("case", HONOURED)
def test_the_server_sees_the_same_caller(case, desk, tmp_path, monkeypatch):
    """The context is in another folder's file, and the working directory is a third."""
    saved(tmp_path / "token", " from-a-file\n")
    config = desk.kubeconfig(*HONOURED[case](desk, Plugin(tmp_path, token="$WHO-$1-$(pwd -P)")))
    first = saved(tmp_path / "other/config", {key: config.pop(key) for key in ("current-context", "contexts")})
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([first, saved(tmp_path / "config", config)]))
    monkeypatch.chdir("/")
    assert kubectl("get", "--raw", "/api").stderr == ""
    assert [desk.visit()] == desk.visits[:1]


def test_a_plugin_is_told_the_same_and_may_give_a_certificate_with_a_token(desk, tmp_path):
    pem = {"clientCertificateData": Path(desk.certificate).read_text(), "clientKeyData": Path(desk.key).read_text()}
    plugin = Plugin(tmp_path, token="both", expirationTimestamp="2999-01-01T00:00:00.123456789+01:00", **pem)
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}]
    cluster = {"tls-server-name": "localhost", "extensions": extensions}
    file = saved(tmp_path / "config", desk.kubeconfig(plugin.user(provideClusterInfo=True), cluster))
    assert kubectl("get", "--raw", "/api", "--kubeconfig", file).stderr == ""
    assert [desk.visit(kubeconfig=file)] == desk.visits[:1]
    kubectls, ours = plugin.runs
    assert ours == kubectls


def test_a_proxy_gets_the_same_login_whatever_no_proxy_says(desk, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    with FrontDesk() as proxy:
        proxy.tunnel_to = desk
        url = proxy.url.replace("//", "//me%40work:p%3Ass@")
        file = saved(tmp_path / "config", desk.kubeconfig(TOKEN, {"proxy-url": url}))
        assert kubectl("get", "--raw", "/api", "--kubeconfig", file).stderr == ""
        assert [desk.visit(kubeconfig=file)] == desk.visits[:1]
    kubectls, ours = proxy.visits
    assert ours == kubectls


REFUSED = {
    "`token` and `username`": lambda desk, plugin: ({**TOKEN, "username": "a", "password": "b"}, {}),
    "`tokenFile` .*/none cannot be read": lambda desk, plugin: ({"tokenFile": "none"}, {}),
    "`tokenFile` /dev/null is empty": lambda desk, plugin: ({"tokenFile": os.devnull}, {}),
    "`token` of the user 'visitor' is of the wrong type": lambda desk, plugin: ({"token": 123}, {}),
    "`as` of the user": lambda desk, plugin: ({**TOKEN, "as": False}, {}),
    "only with a user": lambda desk, plugin: ({**TOKEN, "as-groups": ["a"]}, {}),
    "`client-key` and `client-key-data`": lambda desk, plugin: ({**PAIR, "client-key-data": inline(desk.key)}, {}),
    "`client-key-data` .* Give base64": lambda desk, plugin: ({**TOKEN, "client-key-data": "static!"}, {}),
    "certificate and key cannot be used": lambda desk, plugin: ({"client-certificate": "alice.crt"}, {}),
    "`auth-provider` named 'azure'": lambda desk, plugin: ({"auth-provider": {"name": "azure"}}, {}),
    "`interactiveMode`": lambda desk, plugin: (plugin.user(interactiveMode="Always"), {}),
    "`apiVersion` of `exec`": lambda desk, plugin: (
        plugin.user(apiVersion="client.authentication.k8s.io/v1alpha1"),
        {},
    ),
    "`insecure-skip-tls-verify` and": lambda desk, plugin: (TOKEN, {"insecure-skip-tls-verify": True}),
    "Give true or false": lambda desk, plugin: (TOKEN, {**NO_CA, "insecure-skip-tls-verify": "false"}),
    "`certificate-authority-data`": lambda desk, plugin: (TOKEN, {"certificate-authority-data": inline(desk.ca_cert)}),
    "`proxy-url` is not": lambda desk, plugin: (TOKEN, {"proxy-url": "ftp://me:static@127.0.0.1"}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_kubectl_refuses_is_refused_by_name(message, desk, tmp_path):
    file = saved(tmp_path / "config", desk.kubeconfig(*REFUSED[message](desk, Plugin(tmp_path))))
    assert kubectl("get", "--raw", "/api", "--kubeconfig", file).returncode == 1
    with pytest.raises(Refused, match=message) as raised:
        desk.visit(kubeconfig=file)
    assert "static" not in str(raised.value)
    assert desk.visits == []
