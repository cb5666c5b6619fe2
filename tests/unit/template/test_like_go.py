"""Odd inputs are read as OCM's manager reads them, so that a handover changes no work."""

import base64

import pytest

from ocm_async.addons.render.limits import RenderError
from ocm_async.addons.render.typed import WrongType, typed
from tests.unit.template.samples import config_map, manifest, rendering, variables, workload

IMAGE = "example.com/team/agent:1"


def container(*manifests, **options):
    body = rendering(*manifests or [workload()], **options).manifests[0].body
    return body["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("annotation", "image"),
    [
        ('{"Registries": [{"SOURCE": "example.com", "Mirror": "m"}]}', "m/team/agent:1"),
        ("null", IMAGE),
        ('{"registries": null, "other": 1e999}', IMAGE),
        ('{"registries": [null]}', "agent:1"),
        ('{"registries": [{"source": null, "mirror": "m", "mirror": null}]}', "m/agent:1"),
        ('{"registries": [{"source": "q"}], "registries": [{"mirror": "m"}]}', IMAGE),
        ('{"registries": [{"mirror": "m"}], "registries": []}', IMAGE),
        (r'{"registries": [{"mirror": "\ud800"}]}', "\ufffd/agent:1"),
    ],
)
def test_the_clusters_annotation(annotation, image):
    assert container(registries=annotation)["image"] == image


@pytest.mark.parametrize(
    "annotation",
    [
        *("[]", '{"registries": {}}', '{"registries": [[]]}', '{"registries": [{"mirror": 1}]}'),
        '{"other": NaN}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_an_annotation_that_go_refuses(annotation):
    with pytest.raises(RenderError, match="image-registries"):
        container(registries=annotation)


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        (r"\Qmain\E", True),
        (r"\155ain", True),
        (r"\Q\C\E|.*", True),
        ("[a-z&&x]+", True),
        ("(?x) main", False),
        (r"\u006dain", False),
        (r"\C+", False),
    ],
)
def test_a_container_id_has_gos_syntax(pattern, matches, capfd):
    wanted = {"containerID": f"*:*:{pattern}", "resources": {"limits": {"cpu": "1"}}}

    assert bool(container(config={"resourceRequirements": [wanted]})["resources"]) == matches
    assert not capfd.readouterr().err


def test_each_byte_of_a_bundle_that_is_no_text_is_replaced():
    proxy = {"caBundle": base64.b64encode(b"\xe2\x82x").decode()}

    _, bundle = rendering(config_map(), config={"proxyConfig": proxy}).manifests

    assert bundle.body["data"] == {"ca-bundle.crt": "\ufffd\ufffdx"}


def test_a_workloads_field_in_another_case_is_unknown():
    assert "args" not in container(workload(container={"Args": ["a"]}))


@pytest.mark.parametrize(
    ("type_name", "given", "written"),
    [
        ("quantity", 1e21, "1e+21"),
        ("quantity", 1e-7, "100e-9"),
        ("quantity", "1000E", "1"),
        ("int32", 2**32 + 1, 1),
        ("time", "2026-01-01T02:00:00.5+02:00", "2026-01-01T00:00:00Z"),
        ("Metadata", {"creationTimestamp": "0001-01-01T00:00:00Z"}, {}),
        ("Metadata", {"deletionTimestamp": "0001-01-01T00:00:00Z"}, {"deletionTimestamp": None}),
    ],
)
def test_scalars(type_name, given, written):
    assert typed(given, type_name, []) == written


def test_the_corrected_rendering_wraps_no_number():
    assert typed(2**32, "int32", [], keep_unknown=True) == 2**32


@pytest.mark.parametrize(("type_name", "given"), [("time", "2026-01-01"), ("intstr", 2**31)])
def test_a_scalar_that_go_refuses(type_name, given):
    with pytest.raises(WrongType):
        typed(given, type_name, [])


def configs(*entries):
    target = {"resourceIdentifier": {"resource": "configmaps", "name": "settings"}}
    [found] = rendering(config_map(), configs=[target | it for it in entries]).options[
        "manifestConfigs"
    ]
    return {key: value for key, value in found.items() if key not in target}


def test_empty_fields_of_manifest_configs_are_dropped_or_kept():
    def entry(more):
        ignored = [{"condition": "OnSpokePresent"} | more(jsonPaths=[], jsonPointers=[])]
        paths = [{"name": "a", "path": ""} | more(version="")]
        rules = [{"type": "JSONPaths"} | it for it in ({"jsonPaths": paths}, more(jsonPaths=[]))]
        strategy = {"serverSideApply": {"force": False, "ignoreFields": ignored}}
        return {"feedbackRules": rules, "updateStrategy": strategy} | more(conditionRules=[])

    assert configs(entry(dict)) == entry(lambda **_: {})
    assert configs({"feedbackRules": []}) == {}
    rule = {"type": "CEL", "condition": "A", "celExpressions": [], "message": ""}
    assert configs({"conditionRules": [rule]}) == {
        "conditionRules": [rule | {"messageExpression": ""}]
    }


def test_a_path_under_a_well_known_rule_hides_none_of_that_name():
    paths = {"jsonPaths": [{"name": "a", "path": ".a"}]}
    rules = [{"type": it} | paths for it in ("WellKnownStatus", "JSONPaths")]

    assert configs(*({"feedbackRules": [it]} for it in rules)) == {"feedbackRules": rules}


def test_half_a_surrogate_pair_in_a_variable_is_replaced():
    [found] = rendering(config_map(a="{{A}}"), config=variables(A=r"\ud800")).manifests

    assert found.body["data"] == {"a": "\ufffd"}


def test_subjects_move_in_whatever_shape():
    binding = manifest("RoleBinding", "reader", subjects=[[{}]])

    [found] = rendering(binding, config={"agentInstallNamespace": "moved"}).manifests

    assert found.body["subjects"] == [[{"namespace": "moved"}]]
