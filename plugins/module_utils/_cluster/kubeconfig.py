"""Kubeconfigs, read and merged by kubectl's rules. No error quotes a value that may be a credential."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._errors import InvalidInput
from .._input import values
from .._input.yaml_text import load_documents, text_of
from .._model.documents import Json

# Every field that kubectl reads, with its type. `bytes` is text in base64, and a map keyed by `str` takes any key.
_EXEC = {
    **dict.fromkeys(("apiVersion", "command", "installHint", "interactiveMode"), str),
    "args": [str],
    "env": [{"name": str, "value": str}],
    "provideClusterInfo": bool,
}
_FIELDS: Json = {
    "context": dict.fromkeys(("cluster", "user", "namespace"), str),
    "cluster": {
        **dict.fromkeys(("server", "tls-server-name", "certificate-authority", "proxy-url"), str),
        **dict.fromkeys(("insecure-skip-tls-verify", "disable-compression"), bool),
        "certificate-authority-data": bytes,
        "extensions": [{"name": str, "extension": object}],
    },
    "user": {
        **dict.fromkeys(("token", "tokenFile", "username", "password", "client-certificate", "client-key"), str),
        **dict.fromkeys(("client-certificate-data", "client-key-data"), bytes),
        **dict.fromkeys(("as", "as-uid"), str),
        "as-groups": [str],
        "as-user-extra": {str: [str]},
        "auth-provider": {"name": str, "config": {str: str}},
        "exec": _EXEC,
    },
}
_FILE = {
    **dict.fromkeys(("apiVersion", "kind", "current-context"), str),
    **{f"{kind}s": [{"name": str, kind: object}] for kind in _FIELDS},
}
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_EXCLUSIVE = (
    *((name, f"{name}-data") for name in ("certificate-authority", "client-certificate", "client-key")),
    *(("insecure-skip-tls-verify", name) for name in ("certificate-authority", "certificate-authority-data")),
    *((token, basic) for token in ("token", "tokenFile") for basic in ("username", "password")),
    ("exec", "auth-provider"),
)
_EXPECTED = {str: "text, in quotes", bytes: "base64", bool: "true or false", list: "a list", dict: "a map"}


@dataclass(repr=False)
class Entry:
    """A context, cluster or user. Its fields have a kubeconfig's names, and those that are empty are left out."""

    name: str = ""
    fields: Json = field(default_factory=dict)
    file: str = ""  # the one that holds it


class Kubeconfig:
    """The first file to set `current-context` wins, and so does the first to define a name, with its whole entry."""

    def __init__(self, documents: dict[str, Any]) -> None:
        """`documents` has each file's content by its path, which is empty for content that was given inline."""
        self.files = list(documents)
        self.current_context = ""
        self._entries: dict[str, dict[str, Entry]] = {kind: {} for kind in _FIELDS}
        for file, document in documents.items():
            self._merge(file, _checked(document, _FILE, file, ""))

    @classmethod
    def read(cls, paths: Iterable[str]) -> Kubeconfig:
        """A file that is missing is passed over."""
        documents = {}
        for path in (os.path.abspath(os.path.expanduser(path)) for path in paths if path):
            try:
                documents[path] = read_document(path)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise unusable(path, f"it cannot be read ({error.strerror})", "Give a readable file") from None
        return cls(documents)

    def entry(self, kind: str, name: str) -> Entry:
        """Checked, and with absolute paths. An empty name gives an empty entry."""
        if not name:
            return Entry()
        known = self._entries[kind]
        if name not in known:
            fix = values.did_you_mean(name, known).removesuffix(".") if known else "Add it"
            raise unusable(os.pathsep.join(self.files), f"it has no {kind} {values.shown(name)}", fix)
        file, what = known[name].file, f"the {kind} {values.shown(name)}"
        fields = _checked(known[name].fields, _FIELDS[kind], file, what)
        for one, other in _EXCLUSIVE:
            if one in fields and other in fields:
                raise unusable(file, f"{what} has both `{one}` and `{other}`, which kubectl refuses too", "Keep one")
        return Entry(name, _with_absolute_paths(fields, os.path.dirname(file)), file)

    def _merge(self, file: str, document: Json) -> None:
        if (document.get("apiVersion", "v1"), document.get("kind", "Config")) != ("v1", "Config"):
            raise unusable(file, "its `apiVersion` and `kind` are not v1 and Config", "Give a kubeconfig")
        self.current_context = self.current_context or document.get("current-context", "")
        for kind, merged in self._entries.items():
            seen = set()
            for item in document.get(f"{kind}s", []):
                name = item.get("name", "")
                if name in seen:
                    raise unusable(file, f"it defines the {kind} {values.shown(name)} twice", "Keep one")
                seen.add(name)
                merged.setdefault(name, Entry(name, item.get(kind, {}), file))


def read_document(path: str) -> Any:
    """An empty file is an empty kubeconfig."""
    what = f"The kubeconfig {path}"
    documents = load_documents(text_of(Path(path).read_bytes(), what), what)
    if len(documents) > 1:
        raise unusable(path, "it has several documents, of which kubectl reads one", "Give each a file of its own")
    return documents[0] if documents else {}


def unusable(file: str, cause: str, fix: str) -> InvalidInput:
    name = f"The kubeconfig {file}".rstrip()
    return InvalidInput(f"{name} cannot be used: {cause}. {fix}{'' if fix.endswith('?') else '.'}")


def _checked(value: Any, shape: Any, file: str, place: str) -> Any:
    """`value` without the fields that are unknown or empty, which kubectl passes over too."""
    expected: Any = shape if isinstance(shape, type) else type(shape)
    value = expected() if value is None else value
    if expected is bytes and isinstance(value, str):
        value = _from_base64(value)
    if not isinstance(value, expected):
        raise unusable(file, f"{place or 'its content'} is of the wrong type", f"Give {_EXPECTED[expected]}")
    if isinstance(shape, list):
        return [_checked(item, shape[0], file, f"an item of {place}") for item in value]
    if isinstance(shape, dict):
        within = f" of {place}" if place else ""
        known = {
            key: _checked(item, shape.get(key) or shape[str], file, f"`{key}`{within}")
            for key, item in value.items()
            if (key in shape or str in shape) and item is not None
        }
        return {key: item for key, item in known.items() if item}
    return value


def _from_base64(text: str) -> bytes | None:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return None


def _with_absolute_paths(fields: Json, folder: str) -> Json:
    def absolute(path: str) -> str:
        return os.path.abspath(os.path.join(folder, path))

    fields.update({name: absolute(fields[name]) for name in _PATHS if name in fields})
    if os.sep in fields.get("exec", {}).get("command", ""):  # a bare name is looked up in PATH
        fields["exec"]["command"] = absolute(fields["exec"]["command"])
    return fields
