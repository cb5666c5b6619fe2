"""Write the table of workload fields from a real API server's OpenAPI document.

Run `python -m tests.envtest.template.field_table`.
"""

import asyncio
import textwrap
from pathlib import Path

from ocm_async.addons.render import workload_fields
from ocm_async.sandbox.admin import sandbox_cluster

SOURCE = "1.34"  # the newest server that the tests run
# What OCM's Kubernetes 1.35 has beyond that, and a Pod, which is not in the group apps.
ADDED = {
    "PodSpec": ["workloadRef:*WorkloadReference"],
    "PodCertificateProjection": ["userAnnotations:{}str"],
    "WorkloadReference": ["name!", "podGroup!", "podGroupReplicaKey"],
    "PodObject": ["apiVersion", "kind", "metadata!:Metadata", "spec!:PodSpec", "status:any"],
}

# OpenAPI shows Go's pointers and omitempty only for structs and required fields. So these lists
# give the exceptions among optional scalars, each as `field` or `Type.field`.
# A number or a boolean is a pointer, which keeps its zero, unless it is here.
_DROPS_ZERO = """
    readOnly chapAuthDiscovery chapAuthSession sslEnabled stdin stdinOnce tty hostNetwork hostPID
    hostIPC paused generation partition hostPort initialDelaySeconds timeoutSeconds periodSeconds
    successThreshold failureThreshold minReadySeconds observedGeneration DeploymentStatus.replicas
    updatedReplicas readyReplicas availableReplicas unavailableReplicas updatedNumberScheduled
    numberAvailable numberUnavailable
"""
# Anything else is no pointer, unless it is here. This list wins.
_KEEPS_ZERO = """
    CSIVolumeSource.readOnly CSIVolumeSource.fsType AzureDiskVolumeSource.readOnly
    AzureDiskVolumeSource.fsType AzureDiskVolumeSource.kind cachingMode HostPathVolumeSource.type
    initiatorName ClusterTrustBundleProjection.name ClusterTrustBundleProjection.signerName
    storageClassName volumeMode volumeAttributesClassName TypedObjectReference.namespace apiGroup
    Container.restartPolicy EphemeralContainer.restartPolicy recursiveReadOnly mountPropagation
    stopSignal gmsaCredentialSpec gmsaCredentialSpecName runAsUserName procMount localhostProfile
    supplementalGroupsPolicy fsGroupChangePolicy seLinuxChangePolicy PodDNSConfigOption.value
    runtimeClassName preemptionPolicy nodeAffinityPolicy nodeTaintsPolicy resourceClaimName
    resourceClaimTemplateName hostnameOverride service maxSurge maxUnavailable sizeLimit
    deletionTimestamp time fieldsV1
"""
# Optional, and yet written when they are empty.
_ALWAYS = "apiGroup service sources divisor lastUpdateTime lastTransitionTime"

_NAMES = {
    "ObjectMeta": "Metadata",
    "PodTemplateSpec": "PodTemplate",
    "ResourceRequirements": "Resources",
    "Quantity": "quantity",
    "IntOrString": "intstr",
    "Time": "time",
    "FieldsV1": "any",
}
_SCALARS = {"string": "str", "boolean": "bool", "int32": "int32", "int64": "int"}


async def table_of(server):
    """Return the fields of each type that a Deployment or DaemonSet holds."""
    document = await server.client.get("/openapi/v3/apis/apps/v1")
    schemas = {_name(key): it for key, it in document["components"]["schemas"].items()}
    table, pending = {}, ["Deployment", "DaemonSet"]
    while pending:
        if (name := pending.pop()) not in table and name[0].isupper():
            fields, required = schemas[name]["properties"], schemas[name].get("required", ())
            table[name] = [_word(name, key, it, key in required) for key, it in fields.items()]
            pending += (_type(it).lstrip("[]{}") for it in fields.values())
    return {name: sorted([*table.get(name, ()), *ADDED.get(name, ())]) for name in table | ADDED}


def _name(reference):
    name = reference.rpartition(".")[2]
    return _NAMES.get(name, name)


def _type(schema):
    if reference := schema.get("allOf", [schema])[0].get("$ref"):
        return _name(reference)
    if schema["type"] == "array":
        return f"[]{_type(schema['items'])}"
    if schema["type"] == "object":
        return f"{{}}{_type(schema['additionalProperties'])}"
    return _SCALARS[schema.get("format", schema["type"])]


def _word(owner, field, schema, required):
    def listed(words):
        return not {field, f"{owner}.{field}"}.isdisjoint(words.split())

    kind, has_default = _type(schema), "default" in schema
    if kind[0].isupper():
        pointer, always = not has_default, required or has_default
    else:
        plain = required or listed(_DROPS_ZERO) or kind not in ("bool", "int", "int32")
        pointer = listed(_KEEPS_ZERO) or not plain
        # A required string has the default "" unless it is omitempty.
        always = listed(_ALWAYS) or (required and (has_default or kind != "str"))
    return f"{field}{'!' * always}:{'*' * pointer}{kind}".removesuffix(":str")


async def _generated():
    async with sandbox_cluster([]) as server:
        return await table_of(server)


if __name__ == "__main__":
    lines = (
        textwrap.fill(f"{name} = {' '.join(words)}", 100, subsequent_indent="    ")
        for name, words in sorted(asyncio.run(_generated()).items())
    )
    path = Path(workload_fields.__file__)
    head = path.read_text().partition("FIELDS = ")[0]
    path.write_text("\n".join([f'{head}FIELDS = """', *lines, '"""\n']))
