"""Connection pools to one server: whom they trust, which proxy they go through, and how a dead peer is noticed."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import ipaddress
import os
import socket
import ssl
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from .._errors import InvalidInput, Refused
from .._input import values
from .._model.documents import Json
from .credentials import is_loopback

try:
    import urllib3
except ImportError:
    pass  # the module reports missing libraries before it connects

_POOL_SIZE = 64  # a fleet shares one pool
_PROXY_HEADERS = ("proxy_basic_auth", "basic_auth", "user_agent")
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h", "socks4", "socks4a")
# A quiet watch outlives a load balancer's idle limit, and one whose peer has gone ends within 30 s.
# TCP_KEEPALIVE is macOS's name for TCP_KEEPIDLE.
_TCP_OPTIONS = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 15, "TCP_KEEPALIVE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
_SOCKET_OPTIONS = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *((socket.IPPROTO_TCP, getattr(socket, name), n) for name, n in _TCP_OPTIONS.items() if hasattr(socket, name)),
]


def tls_context(cluster: Json) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # urllib3 checks the name itself, and honours tls-server-name
    if cluster.get("insecure-skip-tls-verify"):
        context.verify_mode = ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    elif not _load_authority(context, cluster) and urlsplit(cluster["server"]).scheme == "https":
        context.load_default_certs()
    return context


def load_client_certificate(context: ssl.SSLContext, certificate: str | bytes, key: str | bytes | None) -> None:
    """Each is a path, or the PEM itself as bytes. OpenSSL reads only files, so that is on disk while this runs."""
    with contextlib.ExitStack() as stack:

        def path_of(part: str | bytes) -> str:
            if isinstance(part, str):
                return part
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "pem")
            path.write_bytes(part)
            return str(path)

        try:
            # With no password at all, OpenSSL would ask the terminal for one.
            context.load_cert_chain(path_of(certificate), path_of(key) if key else None, password="")
        except OSError as error:
            paths = " and ".join(part for part in (certificate, key) if isinstance(part, str))
            raise InvalidInput(
                f"The client certificate and key cannot be used: {error}. "
                f"Give a matching pair in PEM, with no passphrase{f', as {paths}' if paths else ''}."
            ) from None


def pool_factory(cluster: Json, tls: ssl.SSLContext, settings: Json) -> Callable[[], Any]:
    common: Json = {"maxsize": _POOL_SIZE, "socket_options": _SOCKET_OPTIONS}
    if urlsplit(cluster["server"]).scheme == "https":
        common.update(ssl_context=tls, cert_reqs=tls.verify_mode, server_hostname=cluster.get("tls-server-name"))
    proxy = _choose_proxy(cluster, settings)
    if proxy is None:
        return functools.partial(urllib3.PoolManager, **common)
    address = f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}"  # errors quote it, so it has no login
    user, password = unquote(proxy.username or ""), unquote(proxy.password or "")
    if proxy.scheme.startswith("socks"):
        # kubectl leaves it to the proxy to look the server's name up.
        remote = address.replace("socks5://", "socks5h://")
        return functools.partial(_socks_manager(), remote, user or None, password or None, **common)
    if proxy.scheme == "https":
        common["proxy_ssl_context"] = ssl.create_default_context()
        _load_authority(common["proxy_ssl_context"], cluster)
    headers = _proxy_headers(settings, f"{user}:{password}" if user else None)
    return functools.partial(urllib3.ProxyManager, address, proxy_headers=headers, **common)


def _load_authority(context: ssl.SSLContext, cluster: Json) -> bool:
    path, data = cluster.get("certificate-authority"), cluster.get("certificate-authority-data")
    try:
        if path or data:
            context.load_verify_locations(path, cadata=data.decode("ascii", "ignore") if data else None)
    except (OSError, ValueError) as error:
        name = path or "in the kubeconfig"
        raise InvalidInput(f"The CA certificate {name} cannot be used: {error}. Give one in PEM.") from None
    return bool(path or data)


def _choose_proxy(cluster: Json, settings: Json) -> SplitResult | None:
    """As in kubectl, NO_PROXY does not apply to a `proxy-url`, and HTTPS_PROXY not to this machine."""
    server = urlsplit(cluster["server"])
    exempt = values.optional(values.text, settings, "no_proxy")
    if "proxy" in settings:
        what, proxy, exempt = "proxy", str(settings["proxy"]).strip(), exempt or _variable("NO_PROXY")
    elif "proxy-url" in cluster:
        what, proxy = "The kubeconfig's `proxy-url`", cluster["proxy-url"]
    else:
        what, exempt = f"{server.scheme.upper()}_PROXY", exempt or _variable("NO_PROXY")
        proxy = "" if is_loopback(server.hostname or "") else _variable(what)
    if not proxy or any(_exempts(rule.strip(), server) for rule in (exempt or "").lower().split(",")):
        return None
    with contextlib.suppress(ValueError):
        url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        if url.scheme in _PROXY_SCHEMES and url.hostname and url.port != 0:
            return url
    raise InvalidInput(f"{what} is not the URL of a proxy. Give one that begins with http://, https:// or socks5://.")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _exempts(rule: str, server: SplitResult) -> bool:
    """A rule is `*`, a network, or an address or a domain with perhaps a port. `.a.test` leaves `a.test` itself out."""
    host, port = server.hostname or "", server.port or {"http": 80, "https": 443}[server.scheme]
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(rule, strict=False)
    name = rule.removesuffix(f":{port}").strip("[]").removeprefix("*")
    return rule == "*" or (bool(name) and (host == name or host.endswith(f".{name.removeprefix('.')}")))


def _proxy_headers(settings: Json, login: str | None) -> dict[str, str]:
    inherited = {name: os.environ.get(f"K8S_AUTH_PROXY_HEADERS_{name.upper()}") for name in _PROXY_HEADERS}
    given = values.mapping(settings.get("proxy_headers", {}), "proxy_headers", _PROXY_HEADERS)
    wanted: Json = {"proxy_basic_auth": login, **{name: value for name, value in inherited.items() if value}, **given}
    return urllib3.make_headers(**wanted)


def _socks_manager() -> Any:
    if importlib.util.find_spec("socks") is None:
        raise Refused(
            f"A SOCKS proxy needs the Python package PySocks on the host {os.uname().nodename}, where this task runs. "
            "Run `pip install PySocks` there, or use an HTTP proxy as `proxy-url`."
        )
    return importlib.import_module("urllib3.contrib.socks").SOCKSProxyManager
