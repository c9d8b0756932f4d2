"""Which cluster, user and namespace a task means: from its options, the environment, a kubeconfig or its pod."""

from __future__ import annotations

import ipaddress
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .._errors import InvalidInput, Refused
from .._input import values
from .._input.yaml_text import load_value
from .._model.documents import Json
from .kubeconfig import Entry, Kubeconfig, unusable

ALIASES = {
    "validate_certs": "verify_ssl",
    "ca_cert": "ssl_ca_cert",
    "client_cert": "cert_file",
    "client_key": "key_file",
}
OPTIONS = (
    *("kubeconfig", "context", "host", "api_key", "username", "password", "proxy", "no_proxy", "proxy_headers"),
    *("persist_config", "impersonate_user", "impersonate_groups", *ALIASES),
)
_KUBECONFIG_OPTIONS = {"kubeconfig", "context"}
_CREDENTIAL_OPTIONS = {"api_key", "password", "client_cert"}
_HOST_OPTIONS = {"host", "username", *_CREDENTIAL_OPTIONS, *ALIASES}
_IMPERSONATION = {"as", "as-uid", "as-groups", "as-user-extra"}
_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_NOT_A_PATH = re.compile(r"^\{|\n|: |[^/]{256}")


@dataclass(repr=False)
class Target:
    """Whatever their source, the cluster and the user are described as in a kubeconfig."""

    context: str
    cluster: Entry
    user: Entry
    namespace: str | None


def with_environment(options: Json) -> Json:
    """The connection options that are set. The environment fills gaps, but never overrules what the task names."""
    given = {name: options[name] for name in OPTIONS if not values.unset(options.get(name))}
    inherited = {
        name: value
        for name in OPTIONS
        for spelling in (ALIASES.get(name, name), name)
        if not values.unset(value := os.environ.get(f"K8S_AUTH_{spelling.upper()}"))
    }
    if given.keys() & _CREDENTIAL_OPTIONS:
        inherited = _without(inherited, _CREDENTIAL_OPTIONS | (_KUBECONFIG_OPTIONS if "host" in given else set()))
    if "host" in inherited and (given | inherited).keys() & _KUBECONFIG_OPTIONS:
        inherited = _without(inherited, _HOST_OPTIONS)  # they describe another cluster
    return inherited | given


def find_target(settings: Json) -> Target:
    """The first source that applies, with the options laid over it as kubectl's flags are."""
    if "host" in settings and settings.keys() & _CREDENTIAL_OPTIONS and not settings.keys() & _KUBECONFIG_OPTIONS:
        target = Target("", Entry(), Entry(), None)
    else:
        target = _from_kubeconfig_or_pod(settings)
    _override_cluster(target.cluster.fields, settings)
    _override_user(target.user, settings)
    _check_server(target, settings)
    return target


def is_path(kubeconfig: Any) -> bool:
    """Anything else may hold credentials, so it is never printed."""
    return isinstance(kubeconfig, str) and not _NOT_A_PATH.search(kubeconfig.strip())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _without(settings: Json, names: set[str]) -> Json:
    return {name: value for name, value in settings.items() if name not in names}


def _from_kubeconfig_or_pod(settings: Json) -> Target:
    source = settings.get("kubeconfig", os.environ.get("KUBECONFIG") or "~/.kube/config")
    kubeconfig = _load(source)
    pod = _pod()
    # In an AWX job pod, "in the cluster" means AWX's own cluster, which is never what a name stands for.
    fallback = None if settings.keys() & _KUBECONFIG_OPTIONS else pod
    if not kubeconfig.files and not fallback:
        raise Refused(
            f"No kubeconfig on the host {os.uname().nodename}, where this task runs. Tried: {source}. Give the path of "
            "one there, run the task on the controller (`connection: local`), or set K8S_AUTH_HOST and "
            "K8S_AUTH_API_KEY and name no kubeconfig or context."
        )
    name = values.optional(values.text, settings, "context") or kubeconfig.current_context
    context = kubeconfig.entry("context", name)
    namespace = context.fields.get("namespace") or (pod.namespace if pod else "default")
    if "cluster" in context.fields:
        cluster, user = (kubeconfig.entry(kind, context.fields.get(kind, "")) for kind in ("cluster", "user"))
        return Target(name, cluster, user, namespace)
    if fallback:
        return Target("", fallback.cluster, fallback.user, namespace)
    if name:
        raise unusable(context.file, f"the context {values.shown(name)} names no cluster", "Give it one")
    raise unusable(os.pathsep.join(kubeconfig.files), "it has no `current-context`", "Set one, or set rollout_context")


def _load(source: Any) -> Kubeconfig:
    """From paths, or from the content: as a map, or as the text that a survey or a vault gives."""
    if is_path(source):
        return Kubeconfig.read(source.strip().split(os.pathsep))
    content = load_value(source, "kubeconfig") if isinstance(source, str) else source
    if not isinstance(content, dict):
        raise InvalidInput("kubeconfig: expected a path, or a kubeconfig's content. If it is in base64, decode it.")
    return Kubeconfig({"": content})


def _pod() -> Target | None:
    """The cluster and the service account of the pod that this runs in, if any."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    token, namespace_file = _SERVICE_ACCOUNT / "token", _SERVICE_ACCOUNT / "namespace"
    if not (host and port and token.is_file()):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Entry(fields={"server": server, "certificate-authority": str(_SERVICE_ACCOUNT / "ca.crt")})
    namespace = os.environ.get("POD_NAMESPACE") or (namespace_file.is_file() and namespace_file.read_text().strip())
    return Target("", cluster, Entry(fields={"tokenFile": str(token)}), namespace or "default")


def _override_cluster(cluster: Json, settings: Json) -> None:
    if host := values.optional(values.text, settings, "host"):
        cluster["server"] = host if "://" in host else f"https://{host}"
    if _override_file(cluster, "certificate-authority", settings, "ca_cert"):
        cluster.pop("insecure-skip-tls-verify", None)
    if "validate_certs" in settings:
        cluster["insecure-skip-tls-verify"] = not values.boolean(settings["validate_certs"], "validate_certs")


def _override_user(user: Entry, settings: Json) -> None:
    if settings.keys() & _CREDENTIAL_OPTIONS:
        # The server would prefer the kubeconfig's certificate to a token that is named.
        user.fields = {name: value for name, value in user.fields.items() if name in _IMPERSONATION}
    elif "username" in settings:
        raise InvalidInput("username is set, and password is not. Give both, or neither.")
    if "api_key" in settings:
        user.fields["token"] = str(settings["api_key"])
    elif "password" in settings:
        user.fields.update(username=str(settings.get("username", "")), password=str(settings["password"]))
    _override_file(user.fields, "client-certificate", settings, "client_cert")
    _override_file(user.fields, "client-key", settings, "client_key")
    if name := values.optional(values.text, settings, "impersonate_user"):
        user.fields["as"] = name
    if groups := values.optional(values.phrases, settings, "impersonate_groups"):
        user.fields["as-groups"] = [str(group) for group in groups]
    if user.fields.keys() & _IMPERSONATION and "as" not in user.fields:
        raise InvalidInput(
            "Groups, a uid or extra fields can be impersonated only with a user. "
            "Set impersonate_user, or `as` in the kubeconfig."
        )


def _override_file(fields: Json, name: str, settings: Json, option: str) -> bool:
    if path := values.optional(values.text, settings, option):
        fields[name] = os.path.expanduser(path)
        fields.pop(f"{name}-data", None)
    return bool(path)


def _check_server(target: Target, settings: Json) -> None:
    file, cluster = target.cluster.file, f"the cluster {values.shown(target.cluster.name)}"
    server = target.cluster.fields.get("server", "")
    if not _is_plain_url(server):
        fix = "Give a URL such as https://name:6443, with no login or query in it"
        if "host" in settings:
            raise InvalidInput(f"host: not the URL of an API server. {fix}.")
        raise unusable(file, f"the `server` of {cluster} is missing or not valid", fix)
    url = urlsplit(server)
    from_kubeconfig = not settings.keys() & _CREDENTIAL_OPTIONS and target.user.fields.keys() - _IMPERSONATION
    if url.scheme == "http" and from_kubeconfig and not is_loopback(url.hostname or ""):
        cause = f"its credentials would go to {server} unencrypted, where kubectl does not send them"
        raise unusable(file, cause, "Use https://, or a context with no user")


def _is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return bool(url.scheme in ("http", "https") and url.hostname and url.port != 0 and not set(text) & set("@?# "))
    except ValueError:
        return False
