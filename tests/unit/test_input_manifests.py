"""Manifest files as people and tools save them, and the limits on them."""

from __future__ import annotations

import json

import pytest
import yaml

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._input import yaml_text
from ansible_collections.progressive.delivery.plugins.module_utils._input.version import manifest_of, parse_version
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import DEPLOYMENT, Ref
from ansible_collections.progressive.delivery.plugins.plugin_utils import _files
from tests.support.examples import EXAMPLES

AS_LIST = yaml.safe_load((EXAMPLES / "shop.yml").read_text())
OBJECTS = AS_LIST["items"]
TEXT = yaml.dump_all(OBJECTS)
SAVED = {
    "plain": TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "empty documents": TEXT.replace("---\n", "---\n# Source: empty.yaml\n\n---\n{}\n---\n").encode(),
    "kind: List": yaml.dump(AS_LIST).encode(),
    "json with tabs": json.dumps(AS_LIST, indent="\t").encode("utf-8-sig"),
    "json array": json.dumps(OBJECTS).encode(),
    "json objects in a row": "\n".join(json.dumps(item, indent=2) for item in OBJECTS).encode(),
}
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


def read(tmp_path, content: bytes) -> list[dict]:
    path = tmp_path / "manifest"
    path.write_bytes(content)
    return parse_version({"definition": _files.read_text(str(path), "src")}).manifests


@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_gives_the_same_manifests(tmp_path, form):
    assert read(tmp_path, SAVED[form]) == OBJECTS


def test_scalars_are_read_as_kubernetes_reads_them():
    text = "{day: 2026-01-02, time: 12:30, sign: =, mode: 0644, port: 80}"
    expected = {"day": "2026-01-02", "time": "12:30", "sign": "=", "mode": 420, "port": 80}
    assert yaml_text.load_value(text, "it") == expected


REFUSED = {
    "empty": (b" \n", "is empty"),
    "comments only": (b"# nothing\n", "no manifest in it"),
    "latin-1": (b"kind: A\nname: caf\xe9\n", "line 2 is not UTF-8"),
    "tab": (b"kind: A\ndata:\n\tpassword: hunter2\n", "There is a tab"),
    "no-break space": ("kind:\xa0A\npassword: hunter2\n".encode(), "no-break space"),
    "fence": (b"```yaml\nkind: A\n```\n", "Markdown fence"),
    "unclosed quote": (b'kind: A\npassword: "hunter2\n', "at line 3, column 1"),
    "wrong tag": (b"kind: A\npassword: !!bool hunter2\n", "not valid YAML"),
    "python tag": (b"!!python/name:os.getcwd", "not valid YAML"),
    "helm values": (b"image: shop:v2\n", "no `kind`"),
    "template": (b"kind: A\nimage: {{ .Values.image }}\n", "render it first"),
    "aliases": (ALIAS_BOMB.encode(), "past the limits"),
    "alias of itself": (b"&a [*a]", "past the limits"),
    "deep json": (b"[" * 100_000 + b"]" * 100_000, "nesting"),
    "deep yaml": (b"- " * 200 + b"x", "past the limits"),
    "large": (b"#" * (yaml_text.MAX_BYTES + 1), "past the limit of 16 MiB"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_bad_file_is_refused_with_the_cause_and_without_its_content(tmp_path, form):
    content, message = REFUSED[form]
    with pytest.raises(InvalidInput) as raised:
        read(tmp_path, content)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_missing_file_names_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match=f"no file web.yml .* {tmp_path}"):
        _files.find("web.yml", "src", [])


def test_the_workload_is_picked_by_kind_group_name_and_namespace():
    wanted, ref = OBJECTS[0], Ref(DEPLOYMENT, "shop", "web")
    namesakes = [
        {**wanted, "apiVersion": "example.com/v1"},
        {**wanted, "metadata": {"name": "web", "namespace": "other"}},
        *OBJECTS[1:],
    ]
    assert manifest_of(namesakes, ref) is None
    assert manifest_of([*namesakes, wanted, wanted], ref) == wanted
    with pytest.raises(InvalidInput, match="more than once"):
        manifest_of([wanted, {**wanted, "spec": {}}], ref)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": "shop:"}, "is not an image"),
        ({"image": "shop v2"}, "is not an image"),
        ({"image": "{}"}, "the map is empty"),
        ({"patch": {"spec": {"template": {}}}}, "it patches the pod template"),
        ({"patch": {"containers": []}}, "it patches the pod template"),
        ({"definition": "web.yml"}, "a file goes in src"),
    ],
)
def test_a_bad_version_is_refused(options, message):
    with pytest.raises(InvalidInput, match=message):
        parse_version(options)
