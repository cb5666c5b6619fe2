import os
from pathlib import Path

import pytest

from ocm_async.addons.render.corrections import Correction
from ocm_async.apis.known_fields import KNOWN, unknown_fields
from ocm_async.sandbox.crds import read_definitions
from tests.unit.template.samples import rendering, template_spec, workload


@pytest.mark.parametrize(
    ("entries", "replicas"),
    [
        ({"deployments:agent": 3}, 3),
        ({"deployments:*": 3, "*:a*t": 0}, 0),
        ({"deployments:age.t": 3, "deployments:age?t": 3, "deployments:[a]gent": 3}, 1),
        ({"statefulsets:agent": 3}, 1),
    ],
)
def test_the_last_replica_config_that_matches_counts(entries, replicas):
    config = {
        "replicaConfigs": [{"workloadID": key, "replicas": it} for key, it in entries.items()]
    }
    assert (
        rendering(workload(replicas=1), config=config).manifests[0].body["spec"]["replicas"]
        == replicas
    )


@pytest.mark.parametrize(("corrections", "replicas"), [((), 1), (Correction, 3)])
def test_only_the_corrected_rendering_scales_a_stateful_set(corrections, replicas):
    config = {"replicaConfigs": [{"workloadID": "statefulsets:*", "replicas": 3}]}
    rendered = rendering(
        workload("StatefulSet", replicas=1), config=config, corrections=corrections
    )
    assert rendered.manifests[0].body["spec"]["replicas"] == replicas


def test_unknown_fields_are_found_at_any_depth_but_not_in_manifests():
    configs = [{"resourceIdentifier": {}, "updateStrategy": {"retries": 0, "unset": ""}}] * 2
    spec = template_spec(workload(novel=1), configs=configs, hosted=True)
    assert unknown_fields("AddOnTemplate", {"spec": spec}) == [
        "spec.agentSpec.manifestConfigs.updateStrategy.retries",
        "spec.hosted",
    ]


def filled(schema):
    if "items" in schema:
        return [filled(schema["items"])]
    return {name: filled(it) for name, it in schema.get("properties", {}).items()} or "value"


@pytest.mark.skipif("OCM_ASYNC_TEST_CRDS" not in os.environ, reason="it needs OCM's own CRDs")
def test_every_field_of_ocms_crds_is_known():
    definitions = read_definitions(Path(os.environ["OCM_ASYNC_TEST_CRDS"]))
    specs = {it["spec"]["names"]["kind"]: it["spec"] for it in definitions}
    for kind in KNOWN:
        for version in specs[kind]["versions"]:
            assert unknown_fields(kind, filled(version["schema"]["openAPIV3Schema"])) == []
