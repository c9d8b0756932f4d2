"""From kubernetes.core's connection options to an authenticated connection pool."""

from __future__ import annotations

import base64
import functools
import logging.handlers
import os
import re
import ssl
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import InvalidInput, Refused
from .._input import values
from .._input.yaml_text import load_value
from .._model.documents import Json, dig

try:
    import urllib3
    from kubernetes import client, config
    from kubernetes.config import kube_config
except ImportError:
    pass  # the module reports missing libraries before it connects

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
_IN_CLUSTER_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_OWN_PROXY_HEADERS = ("proxy_basic_auth", "basic_auth", "user_agent")
_NOT_A_PATH = re.compile(r"^\{|\n|: |[^/]{256}")
_LOADING = threading.Lock()  # the library's loader has global state, and a watch's thread may renew a token too


@dataclass(repr=False)
class Connection:
    host: str
    headers: list[tuple[str, str]]
    namespace: str | None  # the context's
    new_pool: Callable[[], Any]

    @functools.cached_property
    def pool(self) -> Any:
        return self.new_pool()

    @functools.cached_property
    def watch_pool(self) -> Any:
        """A watch ends by cutting its connection, which must not cost the next call a handshake."""
        return self.new_pool()


def connect(options: Json) -> Connection:
    """Read the credentials afresh. Inline keys touch the disk only while this runs."""
    settings = _with_environment(options)
    configuration = client.Configuration()
    configuration.host = ""
    with _LOADING, tempfile.TemporaryDirectory() as private:
        namespace = _load(settings, configuration, private)
        _override(settings, configuration)
        tls = _tls_context(configuration)
    configuration.ssl_ca_cert = configuration.cert_file = configuration.key_file = None
    configuration.connection_pool_maxsize = 32  # each watch holds a connection
    if not configuration.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    headers = _headers(settings, configuration)
    return Connection(configuration.host.rstrip("/"), headers, namespace, lambda: _pool(configuration, tls))


def _pool(configuration: Any, tls: ssl.SSLContext) -> Any:
    pool = client.rest.RESTClientObject(configuration).pool_manager
    pool.connection_pool_kw["ssl_context"] = tls
    return pool


def _with_environment(options: Json) -> Json:
    settings = {}
    for name in OPTIONS:
        variables = [f"K8S_AUTH_{spelling.upper()}" for spelling in (name, ALIASES.get(name, name))]
        given = [value for value in (options.get(name), *map(os.environ.get, variables)) if not values.unset(value)]
        if given:
            settings[name] = given[0]
    return settings


def _load(settings: Json, configuration: Any, private: str) -> str | None:
    """Fill `configuration` from the first source that applies, and return that source's namespace."""
    named = settings.keys() & {"kubeconfig", "context"}
    if "host" in settings and settings.keys() & {"api_key", "password", "client_cert"} and not named:
        return None
    source = _kubeconfig_source(settings.get("kubeconfig") or os.environ.get("KUBECONFIG") or "~/.kube/config")
    if isinstance(source, dict) or any(os.path.isfile(os.path.expanduser(path)) for path in source.split(os.pathsep)):
        return _load_kubeconfig(source, settings, configuration, private)
    # A kubeconfig comes first: in an AWX job pod, "in the cluster" means AWX's own cluster.
    if not named and "KUBERNETES_SERVICE_HOST" in os.environ and _IN_CLUSTER_NAMESPACE.is_file():
        config.load_incluster_config(configuration)
        return _IN_CLUSTER_NAMESPACE.read_text().strip()
    raise Refused(
        f"No kubeconfig on the host {os.uname().nodename}, where this task runs. Tried: {source}. Give the path of "
        "one there, run the task on the controller (`connection: local`), or set K8S_AUTH_HOST and K8S_AUTH_API_KEY."
    )


def is_path(kubeconfig: Any) -> bool:
    """Anything else may hold credentials, so it is never printed."""
    return isinstance(kubeconfig, str) and not _NOT_A_PATH.search(kubeconfig.strip())


def _kubeconfig_source(value: Any) -> Json | str:
    """Paths, or the content: as a map, or as the text that a survey or a vault gives."""
    if is_path(value):
        return str(value).strip()
    content = load_value(value, "kubeconfig") if isinstance(value, str) else value
    if not isinstance(content, dict):
        raise InvalidInput("kubeconfig: expected a path, or a kubeconfig's content. If it is in base64, decode it.")
    return content


def _load_kubeconfig(source: Json | str, settings: Json, configuration: Any, private: str) -> str:
    persist = bool(values.optional(values.boolean, settings, "persist_config"))
    # The library only logs a credential plugin's failure, and then goes on anonymously.
    complaints = logging.handlers.BufferingHandler(capacity=100)
    complaints.setLevel(logging.ERROR)
    logging.getLogger().addHandler(complaints)
    try:
        loader = kube_config.KubeConfigLoader(
            **_read_kubeconfig(source, persist),
            active_context=values.optional(values.text, settings, "context"),
            temp_file_path=private,
        )
        loader.load_and_set(configuration)
    except Exception as error:
        # After " in " the library quotes whole entries, keys included.
        known = isinstance(error, (config.ConfigException, OSError))
        cause = str(error).partition(" in ")[0] if known else "it is not a valid kubeconfig"
        name = "The kubeconfig" if isinstance(source, dict) else f"The kubeconfig {source}"
        raise InvalidInput(f"{name} cannot be used: {cause}. Try it with `kubectl config view`.") from None
    finally:
        logging.getLogger().removeHandler(complaints)
        # It remembers these files by content, and would hand out their names again after they are gone.
        kube_config._temp_files.clear()
    if complaints.buffer and not (configuration.api_key or configuration.cert_file):
        raise Refused(f"The kubeconfig's credential plugin failed: {complaints.buffer[0].getMessage().strip()}")
    return str(dig(loader.current_context, "context", "namespace", default="default"))


def _read_kubeconfig(source: Json | str, persist: bool) -> Json:
    """The loader's arguments. Every task reads the file, and we parse YAML faster than the library does."""
    if isinstance(source, dict):
        return {"config_dict": source}
    if persist or os.pathsep in source:
        files = kube_config.KubeConfigMerger(source)
        saver = files.save_changes if persist else None
        return {"config_dict": files.config, "config_base_path": None, "config_persister": saver}
    path = Path(source).expanduser().absolute()
    content = load_value(path.read_bytes(), "kubeconfig")
    return {"config_dict": content, "config_base_path": str(path.parent)}


def _override(settings: Json, configuration: Any) -> None:
    for name in ("host", "proxy", "no_proxy", "ca_cert", "client_cert", "client_key"):
        if name in settings:
            setattr(configuration, ALIASES.get(name, name), values.text(settings[name], name))
    if not configuration.host:
        raise InvalidInput("The kubeconfig's cluster has no `server`. Try it with `kubectl config view --minify`.")
    if "://" not in configuration.host:
        configuration.host = "https://" + configuration.host
    if "validate_certs" in settings:
        configuration.verify_ssl = values.boolean(settings["validate_certs"], "validate_certs")
    given = values.mapping(settings.get("proxy_headers", {}), "proxy_headers", _OWN_PROXY_HEADERS)
    for name in _OWN_PROXY_HEADERS:
        if value := os.environ.get(f"K8S_AUTH_PROXY_HEADERS_{name.upper()}"):
            given.setdefault(name, value)
    if given:
        configuration.proxy_headers = urllib3.make_headers(**given)


def _tls_context(configuration: Any) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # urllib3 checks the name itself, and honours tls-server-name
    try:
        if not configuration.verify_ssl:
            context.verify_mode = ssl.CERT_NONE
        elif configuration.ssl_ca_cert:
            context.load_verify_locations(os.path.expanduser(configuration.ssl_ca_cert))
        elif configuration.host.startswith("https"):
            context.load_default_certs()
        if configuration.cert_file:
            key = configuration.key_file and os.path.expanduser(configuration.key_file)
            context.load_cert_chain(os.path.expanduser(configuration.cert_file), key)
    except OSError as error:
        raise InvalidInput(f"The CA or client certificate cannot be read: {error}. Give PEM files' paths.") from None
    return context


def _headers(settings: Json, configuration: Any) -> list[tuple[str, str]]:
    authorization = next(iter(configuration.api_key.values()), None)
    if "api_key" in settings:
        authorization = f"Bearer {str(settings['api_key']).strip()}"
    elif "password" in settings:
        pair = f"{settings.get('username', '')}:{settings['password']}"
        authorization = f"Basic {base64.b64encode(pair.encode()).decode()}"
    headers = [("Authorization", authorization.strip())] if authorization else []
    if "impersonate_user" in settings:
        headers.append(("Impersonate-User", values.text(settings["impersonate_user"], "impersonate_user")))
    groups = values.optional(values.listed, settings, "impersonate_groups") or []
    headers += [("Impersonate-Group", str(group)) for group in groups]
    for name, value in headers:
        if not value.isprintable():
            raise InvalidInput(f"The value for the {name} header holds a line break. Give it on one line.")
    return headers
