"""Slips in what people type and save: each is understood, or refused without being echoed."""

from __future__ import annotations

import tracemalloc

import pytest
import yaml
from ansible.parsing.splitter import parse_kv

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._input import yaml_text
from ansible_collections.progressive.delivery.plugins.module_utils._input.configuration import as_stored
from ansible_collections.progressive.delivery.plugins.module_utils._input.request import parse_request
from ansible_collections.progressive.delivery.plugins.module_utils._input.version import parse_version
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import SECRET, Ref
from ansible_collections.progressive.delivery.plugins.module_utils._model.templates import images, with_images
from ansible_collections.progressive.delivery.plugins.plugin_utils._files import find
from ansible_collections.progressive.delivery.plugins.plugin_utils._variables import stray_words

DIGEST = "sha256:" + "0a" * 32
SECRET_HEAD = "kind: Secret\nmetadata: {name: keys}\nstringData:\n  password: "


@pytest.mark.parametrize(
    ("option", "typed", "meant"),
    [
        *(("steps", typed, [10, 25, 50]) for typed in ("10 25 50", "10% 25% 50%", "10 % 25 %\t50", "10, 25\xa050")),
        ("steps", "10\r\n25\r\n\r\n50\r\n", [10, 25, 50]),
        ("abort_steps", "50 100", [50, 100]),
        ("ignore", "quota unhealthy", ["quota", "unhealthy"]),
        ("services", "web admin", ["web", "admin"]),
        ("routes", "httproute/a httproute/b", ["httproute/a", "httproute/b"]),
    ],
)
def test_spaces_separate_the_items_of_a_list(option, typed, meant):
    one, other = (parse_request({"command": "release", option: value}) for value in (typed, meant))
    assert (one.plan, one.scope) == (other.plan, other.scope)


def test_the_name_of_a_rule_may_hold_a_space():
    request = parse_request({"routes": [{"kind": "virtualservice", "name": "web", "rules": "the shop, api"}]})
    assert request.scope.routes[0].rules == ["the shop", "api"]


def image_after(typed, running="reg.test/shop:v1"):
    template = {"spec": {"containers": [{"name": "web", "image": running}]}}
    return images(with_images(template, parse_version({"image": typed}).image))["web"]


@pytest.mark.parametrize(
    "image",
    ["shop:v2", "reg.test/shop", "Reg.test:5000/a/b__c.d--e:V2_rc.1", f"shop:v2@{DIGEST}"],
)
def test_an_image_reference_is_taken(image):
    assert image_after(image) == image


def test_a_bare_name_is_taken_where_it_is_the_repository_that_runs():
    assert image_after("nginx", running="docker.io/library/nginx:1.27") == "nginx"


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        *((tag, f"write reg.test/shop:{tag}") for tag in ("v2", "1.2.3", "latest", "3f9a1c0", "V2-RC1")),
        ({"web": "v2"}, "write reg.test/shop:v2"),
        (DIGEST, f"write reg.test/shop@{DIGEST}"),
        ("https://reg.test/shop:v2", "Leave out https://"),
        ("docker://shop:v2", "Leave out docker://"),
        *((typed, "is not an image") for typed in ("Shop:v2", "shop::v2", "shop:v2:v3", "a//b:v2", "shop:1+2")),
        *((typed, "is not an image") for typed in ("shop@v2", "shop@sha256:0a", "shop:-v2", "a" * 60 + "!")),
    ],
)
def test_what_no_node_could_pull_is_refused(typed, advice):
    with pytest.raises(InvalidInput) as raised:
        image_after(typed)
    assert advice in str(raised.value)


@pytest.mark.parametrize("with_libyaml", [True, False])
@pytest.mark.parametrize(
    "value",
    [
        *("!Hunter2pass", "!!Hunter2pass", "!Hunter2!pass", "*Hunter2pass", "!<Hunter2pass>", "!Hunter2'pa\"ss"),
        *("@Hunter2", "%Hunter2", '"\\Hunter2"', "|Hunter2", "!!int Hunter2", "!!binary Hunter2é", "!%ffHunter2"),
        *("[&Hunter2 a, &Hunter2 b]", "{Hunter2", "!!python/name:Hunter2"),
    ],
)
def test_no_parse_error_quotes_the_text(value, with_libyaml, monkeypatch):
    if not with_libyaml:
        monkeypatch.delattr(yaml, "CSafeLoader")
    with pytest.raises(InvalidInput, match="not valid YAML") as raised:
        parse_version({"definition": f"{SECRET_HEAD}{value}\n"})
    assert not any(part in str(raised.value) for part in ("unter", "'H'", "'@'", "'%'", "0xff"))


@pytest.mark.parametrize("text", ["{kind: Secret, metadata: {name: keys}, password:Hunter2}", '"Hunter2\\ud800"'])
def test_nor_does_an_error_about_a_secrets_fields(text):
    if text.startswith('"'):
        text = f'{{"kind": "Secret", "metadata": {{"name": "keys"}}, "stringData": {{"password": {text}}}}}'
    with pytest.raises(InvalidInput) as raised:
        as_stored(parse_version({"definition": text}).manifests[0], Ref(SECRET, "shop", "keys"))
    assert "unter" not in str(raised.value)


def test_tagged_and_odd_scalars_are_read_as_kubernetes_reads_them():
    assert yaml_text.load_value("{a: !!binary aGk=, b: 1:30.5, on: 1}", "it") == {"a": "hi", "b": "1:30.5", "true": 1}


def test_two_manifests_with_no_separator_are_refused_where_the_first_would_be_lost():
    with pytest.raises(InvalidInput, match=r"line 3 .* `---`"):
        parse_version({"definition": "kind: ConfigMap\ndata: {a: b}\nkind: Deployment\nspec: {}\n"})


@pytest.mark.parametrize("alias", ["*long", "{*long : 1}"])
@pytest.mark.parametrize("as_text", [True, False])
def test_the_size_limit_counts_expanded_bytes(alias, as_text):
    text = f"kind: A\nlong: &long {'x' * 1_000_000}\nmany: [{', '.join([alias] * 5000)}]\n"
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInput, match="16 MiB"):
            parse_version({"definition": text if as_text else yaml.load(text, yaml.CSafeLoader)})
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "definition",
    [
        f"kind: A\nlong: &long {'9' * 4000}\nmany: [{', '.join(['*long'] * 5000)}]\n",
        f"kind: A\nlong: &long {'語' * 100_000}\nmany: [{', '.join(['*long'] * 100)}]\n",
        [f"kind: A\nlong: {'x' * 1_000_000}\n"] * 200,
    ],
    ids=["digits", "wide characters", "many texts"],
)
def test_it_counts_whatever_takes_room_and_stops_early(definition):
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInput, match="16 MiB"):
            parse_version({"definition": definition})
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()


def test_a_manifest_that_is_given_as_the_name_of_a_file_is_not_printed():
    with pytest.raises(InvalidInput, match="`definition`") as raised:
        find('{"kind":"Secret","stringData":{"password":"Hunter2"}}', "src", [])
    assert "unter" not in str(raised.value)


@pytest.mark.parametrize("typed", ["rollout_steps=10 25 50", "rollout_steps=10% 50%", "rollout_pause=5 minutes"])
def test_a_number_that_the_command_line_has_cut_short_is_an_error(typed):
    assert stray_words(parse_kv(typed)).refuses


def test_any_other_words_that_it_drops_get_a_warning_that_does_not_quote_them():
    finding = stray_words(parse_kv("rollout_reason=for Hunter2"))
    assert (finding.refuses, "unter" in finding.message) == (False, False)
    assert stray_words(parse_kv("rollout_reason='for Hunter2'")) is None
