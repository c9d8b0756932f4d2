"""References in a pod template, and ConfigMaps and Secrets as people write them."""

from __future__ import annotations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._input.configuration import as_stored
from ansible_collections.progressive.delivery.plugins.module_utils._input.version import Version
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import CONFIG_MAP, SECRET, Ref
from ansible_collections.progressive.delivery.plugins.module_utils._model.references import redirected, references
from ansible_collections.progressive.delivery.plugins.module_utils._release.versions import request_digest
from tests.support.configured import encoded, reading, secret, web, with_every_reference

SETTINGS, KEYS = Ref(CONFIG_MAP, "shop", "settings"), Ref(SECRET, "shop", "keys")


def test_an_object_is_required_if_any_reference_to_it_is():
    optional = {"name": "keys", "optional": True}
    sources = [{"secretRef": {"name": "keys"}}, {"secretRef": optional}, {"configMapRef": optional}]
    template = reading(web("shop"), *sources)["spec"]["template"]
    assert references(template, "shop") == {KEYS: True, Ref(CONFIG_MAP, "shop", "keys"): False}


def test_redirecting_changes_the_named_object_alone_and_can_be_reversed():
    template = with_every_reference(web("shop"))["spec"]["template"]
    copy = Ref(SECRET, "shop", "keys-canary")
    turned = redirected(template, "shop", {KEYS: copy.name})
    assert references(turned, "shop").keys() == {SETTINGS, copy}
    assert redirected(turned, "shop", {copy: KEYS.name}) == template


@given(st.text())
def test_string_data_is_stored_like_data_and_wins_over_it(text):
    plain = {**secret("shop"), "stringData": {"token": text}}
    assert as_stored(plain, KEYS) == as_stored(secret("shop", text), KEYS)


def test_base64_may_be_wrapped():
    wrapped = {**secret("shop"), "data": {"token": "aGVs\nbG8=\n"}}
    assert as_stored(wrapped, KEYS)["data"] == {"token": encoded("hello")}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data": {"token": "hunter2!"}}, "token in data is not base64"),
        ({"data": {"token": "hunter2\u00e9"}}, "token in data is not base64"),
        ({"stringData": {"token": ["hunter2"]}}, "is not text"),
        ({"stringData": {"token=hunter2": None}}, "a key in stringData is not valid"),
        ({"stringData": "hunter2"}, "must be a map"),
        ({"stringdata": {"token": "hunter2"}}, "Did you mean stringData"),
    ],
)
def test_bad_data_is_refused_without_being_shown(fields, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        as_stored({**secret("shop"), **fields}, KEYS)
    assert "hunter2" not in str(refusal.value)


def test_the_recorded_digest_says_nothing_about_a_secret():
    def digest(token, image):
        return request_digest(Version(manifests=[secret("shop", token), web("shop", image)]))

    assert digest("one", "shop:v2") == digest("two", "shop:v2") != digest("one", "shop:v3")
