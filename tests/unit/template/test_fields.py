"""Rendering loses no field of a workload, and changes no value."""

import re

import pytest
from kubernetes_asyncio.client import models

from ocm_async.addons.render.corrections import Correction
from ocm_async.addons.render.limits import RenderError
from tests.unit.template.samples import rendering, variables, workload

SCALARS = {"str": "1", "int": 1, "bool": True, "object": "1", "datetime": "2026-01-01T00:00:00Z"}
# The library is newer than the Kubernetes 1.35 that OCM renders with. These get a warning.
NEWER = re.compile(
    r"V1HTTPGetAction.protocol|V1GRPCAction.mode|V1EmptyDirVolumeSource.mode"
    r"|.*\.(bindMountOptions|evictionResponders|schedulingGroup|defaultUser)"
    r"|V1(KeyToPath|DownwardAPIVolumeFile|\w+Projection).user"
)


def filled(type_name):
    """A value in which every field is set that the client library's models know."""
    if inner := re.fullmatch(r"list\[(.*)\]", type_name, re.I):
        return [filled(inner[1])]
    if inner := re.fullmatch(r"dict[(\[]str, (.*)[)\]]", type_name, re.I):
        return {"key": filled(inner[1])}
    if type_name in SCALARS:
        return SCALARS[type_name]
    model = getattr(models, type_name)
    fields = {model.attribute_map[name]: it for name, it in model.openapi_types.items()}
    return {k: filled(it) for k, it in fields.items() if not NEWER.fullmatch(f"{type_name}.{k}")}


@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet"])
def test_every_field_of_the_spec_survives(kind):
    spec = filled(f"V1{kind}Spec")
    metadata = {"name": "agent", "namespace": "agents"}

    [rendered] = rendering(
        {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}
    ).manifests

    [container] = rendered.body["spec"]["template"]["spec"]["containers"]
    assert container["env"].pop() == {"name": "CLUSTER_NAME", "value": "east"}
    assert rendered.body["spec"] == spec
    assert container["securityContext"].keys() >= {"runAsNonRoot", "readOnlyRootFilesystem"}


def containers_of(*manifests, **options):
    return (
        rendering(*manifests, **options).manifests[0].body["spec"]["template"]["spec"]["containers"]
    )


def test_every_container_gets_its_own_resources():
    containers = [{"name": name, "image": "agent"} for name in ("first", "second")]
    limits = {"containerID": "*:*:*", "resources": {"limits": {"cpu": "1"}}}

    found = containers_of(
        workload(pod={"containers": containers}), config={"resourceRequirements": [limits]}
    )

    assert [it["resources"] for it in found] == [limits["resources"]] * 2


@pytest.mark.parametrize(
    ("number", "spelt"), [(0.5, "500m"), (1.5, "1500m"), (5e-5, "50u"), (1e-6, "1u")]
)
def test_a_quantity_that_yaml_reads_as_a_number_keeps_its_value(number, spelt):
    [found] = containers_of(workload(container={"resources": {"limits": {"cpu": number}}}))

    assert found["resources"] == {"limits": {"cpu": spelt}}


@pytest.mark.parametrize(
    "wrong", [{"args": "--verbose"}, {"args": {"a": "b"}}, {"resources": {"limits": ["cpu"]}}]
)
def test_a_list_or_a_map_of_the_wrong_type_is_left_as_written(wrong):
    rendered = rendering(written := workload(container=wrong))

    assert rendered.manifests[0].body["spec"] == written["spec"]
    with pytest.raises(RenderError, match="has the wrong type"):
        rendering(written, corrections=Correction)


def test_the_gates_mark_keeps_a_workloads_own_annotations():
    annotated = workload()
    annotated["metadata"]["annotations"] = {"team": "a"}

    [rendered] = rendering(annotated, gated=True).manifests

    assert rendered.body["metadata"]["annotations"].keys() == {"team", "ocm-async.io/revision"}


def test_an_orphaning_rule_follows_its_object_by_name_and_namespace():
    rule = {"group": "", "resource": "secrets", "namespace": "{{TEAM}}", "name": "{{CLUSTER_NAME}}"}
    option = {
        "propagationPolicy": "SelectivelyOrphan",
        "selectivelyOrphans": {"orphaningRules": [rule]},
    }
    agent = {"workload": {"manifests": [workload()]}, "deleteOption": option}

    rendered = rendering(
        agentSpec=agent, config={"agentInstallNamespace": "moved"} | variables(TEAM="a")
    )

    rules = rendered.options["deleteOption"]["selectivelyOrphans"]["orphaningRules"]
    assert [(it["namespace"], it["name"]) for it in rules] == [("a", "east"), ("moved", "east")]
