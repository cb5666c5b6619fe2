"""Manifests, templates and the reports of a work agent, as plain JSON."""

from ocm_async.addons.render.manifests import Marks, Recipe
from ocm_async.addons.render.renderer import render
from ocm_async.apis.addon_template import AddOnDeploymentConfig, AddOnTemplate
from ocm_async.apis.base.codec import decode
from ocm_async.apis.work import ManifestWork
from ocm_async.apis.work_spec import manifest_id

GROUP = "addon.open-cluster-management.io"
PRE_DELETE = f"{GROUP}/addon-pre-delete"


def manifest(kind, name, api_version="v1", namespace="agents", annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def config_map(name="settings", **data):
    return manifest("ConfigMap", name, data=data)


def workload(kind="Deployment", name="agent", container=None, pod=None, **spec):
    labels = {"app": name}
    containers = [{"name": "main", "image": "example.com/team/agent:1", **(container or {})}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers, **(pod or {})}}
    spec = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return manifest(kind, name, "apps/v1", spec=spec)


def hook(kind="Job", name="cleanup"):
    pod = {"containers": [{"name": "main", "image": "example.com/team/cleanup:1"}]}
    spec, version = ({"template": {"spec": pod}}, "batch/v1") if kind == "Job" else (pod, "v1")
    return manifest(kind, name, version, annotations={PRE_DELETE: ""}, spec=spec)


def template_spec(*manifests, configs=None, **spec):
    agent = {"workload": {"manifests": list(manifests)}}
    agent |= {"manifestConfigs": configs} if configs else {}
    return {"addonName": "hello", "agentSpec": agent, **spec}


def recipe(*manifests, config=None, registries="", gated=False, corrections=(), **spec):
    body = {"metadata": {"name": "hello"}, "spec": template_spec(*manifests, **spec)}
    template = decode(AddOnTemplate, body)
    if config is not None:
        config = decode(AddOnDeploymentConfig, {"metadata": {"name": "tuning"}, "spec": config})
    marks = Marks.ALL if gated else Marks.NONE
    return Recipe("hello", template, config, registries, template, marks, frozenset(corrections))


def rendering(*manifests, cluster="east", **options):
    """As OCM's manager renders it, unless `corrections` are given."""
    return render(recipe(*manifests, **options), cluster)


def variables(**values):
    return {"customizedVariables": [{"name": key, "value": it} for key, it in values.items()]}


def work_status(generation=1, applied="True", available="True", feedback=()):
    """`feedback` has pairs of a manifest and its values."""
    conditions = [
        {
            "type": name,
            "status": status,
            "reason": "Reported",
            "message": f"{name} is {status}",
            "observedGeneration": generation,
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }
        for name, status in (("Applied", applied), ("Available", available))
        if status
    ]
    reports = [
        {
            "resourceMeta": {
                "ordinal": ordinal,
                "kind": body["kind"],
                **manifest_id(body).resource._asdict(),
            },
            "conditions": [],
            "statusFeedback": {"values": [_value(*item) for item in values.items()]},
        }
        for ordinal, (body, values) in enumerate(feedback)
    ]
    return {"conditions": conditions, "resourceStatus": {"manifests": reports}}


def _value(name, value):
    kind = "Integer" if isinstance(value, int) else "String"
    return {"name": name, "fieldValue": {"type": kind, kind.lower(): value}}


def work_body(rendered, status=None, name="addon-hello-deploy-0"):
    spec = {"workload": {"manifests": [it.body for it in rendered.manifests]}, **rendered.options}
    metadata = {"name": name, "namespace": "east", "generation": 1}
    return {"metadata": metadata, "spec": spec, "status": status}


def work(rendered, status=None, **options):
    return decode(ManifestWork, work_body(rendered, status, **options))
