"""Find the pods in a manifest, and tie them to the ConfigMaps and Secrets that they name."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ocm_async.apis.base.record import OUR_PREFIX
from ocm_async.apis.work_spec import ManifestId, canonical
from ocm_async.kube.resource import Json

CONFIG_DIGEST = f"{OUR_PREFIX}config-digest"
RESTART_ON_CONFIG_CHANGE = f"{OUR_PREFIX}restart-on-config-change"

_IN_TEMPLATE = ("spec", "template", "spec")
_POD_SPECS = {
    ("apps", "Deployment"): _IN_TEMPLATE,
    ("apps", "DaemonSet"): _IN_TEMPLATE,
    ("apps", "StatefulSet"): _IN_TEMPLATE,
    ("apps", "ReplicaSet"): _IN_TEMPLATE,
    ("batch", "Job"): _IN_TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_IN_TEMPLATE),
    ("", "Pod"): ("spec",),
}
# The fields by which volumes, `env` and `envFrom` name an object, and its kind.
_REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
}


def pod_path(manifest: ManifestId) -> tuple[str, ...]:
    """Return where its pod's spec is, or nothing for a kind that has none."""
    return _POD_SPECS.get((manifest.group, manifest.kind), ())


def pod_spec(manifest: ManifestId, body: Json) -> Any:
    found: Any = body if pod_path(manifest) else None
    for step in pod_path(manifest):
        found = found.get(step) if isinstance(found, dict) else None
    return found


def containers_of(pod: Json) -> list[Json]:
    listed = (*(pod.get("initContainers") or ()), *(pod.get("containers") or ()))
    return [it for it in listed if it is not None]


def content_of(manifest: ManifestId, body: Json) -> bytes:
    """Return a digest of what pods read from a ConfigMap or Secret, unless they need no restart."""
    if manifest.group or manifest.kind not in _REFERENCES.values() or _opts_out(body):
        return b""
    data = [body.get(field) or {} for field in ("data", "stringData", "binaryData")]
    return hashlib.sha256(canonical(data)).digest()


def with_config_digest(
    workload: ManifestId, body: Json, contents: Mapping[ManifestId, bytes]
) -> Json:
    """Annotate the pod template, so that a change of `contents` replaces the pods that read it."""
    named = {
        ManifestId("v1", kind, workload.namespace, name)
        for kind, name in _named_in(pod_spec(workload, body))
    }
    if not (read := sorted(named & contents.keys())) or _opts_out(body):
        return body
    digest = hashlib.sha256(b"".join(map(contents.__getitem__, read))).hexdigest()[:16]
    template = body["spec"]["template"]
    with suppress(AttributeError, TypeError, ValueError):  # malformed metadata is refused apart
        template = annotated(template, CONFIG_DIGEST, digest)
    return body | {"spec": body["spec"] | {"template": template}}


def annotated(body: Json, name: str, value: str) -> Json:
    """Return a copy with this annotation, or without it if the value is empty."""
    metadata = dict(body.get("metadata") or {})
    others = {key: it for key, it in (metadata.pop("annotations", {}) or {}).items() if key != name}
    annotations = others | ({name: value} if value else {})
    return body | {"metadata": metadata | ({"annotations": annotations} if annotations else {})}


def _opts_out(body: Json) -> bool:
    value = (body["metadata"].get("annotations") or {}).get(RESTART_ON_CONFIG_CHANGE)
    return str(value).strip().lower() == "false"


def _named_in(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _named_in(item)
    elif isinstance(value, dict):
        for field, item in value.items():
            if field in _REFERENCES and isinstance(item, dict):
                yield _REFERENCES[field], str(item.get("name") or item.get("secretName"))
            else:
                yield from _named_in(item)
