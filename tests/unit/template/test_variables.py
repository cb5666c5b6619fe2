from contextlib import suppress

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.addons.render.corrections import Correction
from ocm_async.addons.render.limits import RenderError
from ocm_async.addons.render.variables import Substitution
from tests.unit.template.samples import config_map, manifest, rendering, variables, workload

PIECES = ["{", "}", "{{", "}}", "{{A}}", "{{B}}", "A", " ", '"', "\\", "\\n", "\n", '","x":"', "é"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
)


def data(text, config=None, **options):
    return rendering(config_map(text=text), config=config, **options).manifests[0].body["data"]


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("{{CLUSTER_NAME}}-{{A}}", {"A": "1", "CLUSTER_NAME": "other"}, "east-1"),
        ("{{HUB_KUBECONFIG}}", {}, "/managed/hub-kubeconfig/kubeconfig"),
        ("{{HUB_KUBECONFIG}}", {"HUB_KUBECONFIG": "/other"}, "/other"),
        ("[{{NOBODY}}{{ CLUSTER_NAME }}{{INSTALL_NAMESPACE}}]", {}, "[]"),
        ("[{{__PROXY}}]", {"__PROXY": "x"}, "[]"),
        ("{{A}}", {"A": r"say \"hi\"\n"}, 'say "hi"\n'),
        ("{{A}}", {"A": "{{B}} {{", "B": "no"}, "{{B}} {{"),
        ("}} {{A}}}", {"A": "1", "UNUSED": '"'}, "}} 1}"),
    ],
)
def test_values(text, values, expected):
    assert data(text, variables(**values), registration=[]) == {"text": expected}


def test_some_variables_need_a_registration_or_a_namespace():
    assert data("[{{HUB_KUBECONFIG}}]") == {"text": "[]"}
    config = variables(INSTALL_NAMESPACE="other") | {"agentInstallNamespace": "moved"}
    assert data("{{INSTALL_NAMESPACE}}", config) == {"text": "moved"}


def test_keys_are_substituted_and_an_empty_namespace_is_dropped_as_the_server_does():
    [rendered] = rendering(
        manifest("ConfigMap", "a", namespace="{{X}}", data={"{{CLUSTER_NAME}}": 1})
    ).manifests
    assert rendered.body["data"] == {"east": 1}
    assert rendered.body["metadata"] == {"name": "a"}


@pytest.mark.parametrize("value", ['hunter2"', 'hunter2","x":"y', "hunter2\n", "hunter2\\"])
def test_a_value_that_is_no_json_text_is_refused_by_name(value):
    with pytest.raises(RenderError, match=r"Deployment agents/agent: .* variable A ") as error:
        rendering(workload(container={"args": ["{{A}}"]}), config=variables(A=value))
    assert "hunter2" not in str(error.value)


def outline(value):
    if isinstance(value, dict):
        return {key: outline(item) for key, item in value.items()}
    if isinstance(value, list):
        return [outline(item) for item in value]
    return str if isinstance(value, str) else value


@given(JSON, TEXT, TEXT, st.booleans())
def test_whatever_the_values_only_strings_change(document, a, b, keeps_text):
    before = orjson.dumps(document)
    with suppress(RenderError):
        assert outline(Substitution({"A": a, "B": b}, keeps_text).apply(document)) == outline(
            document
        )
    assert orjson.dumps(document) == before


@given(st.lists(st.tuples(st.text('ab }"\\\n'), st.sampled_from("ABC"))), st.text(), TEXT)
def test_escaped_values_arrive_as_they_were_meant(parts, a, b):
    meant = {"A": a, "B": b}
    escaped = {name: orjson.dumps(value).decode()[1:-1] for name, value in meant.items()}
    text = "".join(plain + "{{" + name + "}}" for plain, name in parts)
    expected = "".join(plain + meant.get(name, "") for plain, name in parts)
    for keeps_text in (False, True):
        assert Substitution(escaped, keeps_text).apply(text) == expected


@given(
    JSON,
    st.sampled_from(["metadata", "spec", "subjects", "kind"]),
    TEXT,
    st.sampled_from([(), Correction]),
)
def test_any_manifest_renders_or_is_refused(value, field, text, corrections):
    config = variables(A=text) | {"agentInstallNamespace": "moved", "registries": [{"mirror": "m"}]}
    for body in (
        workload(),
        workload("StatefulSet"),
        manifest("Pod", "p"),
        manifest("Job", "j", "batch/v1"),
        manifest("RoleBinding", "b", subjects=[]),
    ):
        try:
            assert (
                len(
                    rendering(
                        body | {field: value}, config=config, gated=True, corrections=corrections
                    ).manifests
                )
                == 1
            )
        except RenderError as error:
            assert str(error)  # noqa: PT017
