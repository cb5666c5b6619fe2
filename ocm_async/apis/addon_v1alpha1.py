"""Read and write v1alpha1 of the add-on API as v1beta1, as OCM's conversion webhook would.

It converts the fields that our records hold, and no others.
"""

from ocm_async.apis.base.record import Conversion
from ocm_async.kube.resource import Json

GROUP = "addon.open-cluster-management.io"
V1ALPHA1 = f"{GROUP}/v1alpha1"
# How v1beta1 shows v1alpha1's spec.installNamespace.
INSTALL_NAMESPACE = f"{GROUP}/v1alpha1-install-namespace"
HUB_CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client"

_UNITS = ("organizationUnit", "organizationUnits")  # in v1alpha1, and in v1beta1
_DEFAULTS = ("defaultconfigReferences", "defaultConfigReferences")


def _read_addon(body: Json) -> Json:
    annotations = dict(body["metadata"].get("annotations") or {})
    annotations.pop(INSTALL_NAMESPACE, None)
    if namespace := (body.get("spec") or {}).get("installNamespace"):
        annotations[INSTALL_NAMESPACE] = namespace
    status = body.get("status") or {}
    registrations = [_read_registration(it, status) for it in status.get("registrations") or ()]
    return body | {
        "metadata": body["metadata"] | {"annotations": annotations},
        "status": status | {"registrations": registrations},
    }


def _read_registration(entry: Json, status: Json) -> Json:
    subject = _renamed(entry.get("subject") or {}, *_UNITS)
    if entry.get("signerName") == HUB_CLIENT_SIGNER:
        driver = status.get("kubeClientDriver") or ""
        return {"type": "kubeClient", "kubeClient": {"subject": subject, "driver": driver}}
    return {"type": "customSigner", "customSigner": entry | {"subject": subject}}


def _write_addon(body: Json) -> Json:
    body = dict(body)
    annotations = dict(body.get("metadata", {}).get("annotations", {}))
    if INSTALL_NAMESPACE in annotations:
        body["spec"] = body.get("spec", {}) | {"installNamespace": annotations[INSTALL_NAMESPACE]}
        del annotations[INSTALL_NAMESPACE]
        metadata = {key: it for key, it in body["metadata"].items() if key != "annotations"}
        body["metadata"] = metadata | ({"annotations": annotations} if annotations else {})
    for field, write in (("registrations", _registration), ("configReferences", _reference)):
        if entries := body.get("status", {}).get(field):
            body["status"] = body["status"] | {field: [write(entry) for entry in entries]}
    return body


def _registration(entry: Json) -> Json:
    """The driver is left out: it has a field of its own, which the cluster's agent writes."""
    signer = entry.get("customSigner") or {"signerName": HUB_CLIENT_SIGNER}
    subject = (entry.get("kubeClient") or signer).get("subject", {})
    return {"signerName": signer["signerName"], "subject": _renamed(subject, *reversed(_UNITS))}


def _reference(entry: Json) -> Json:
    desired = entry.get("desiredConfig", {})
    return entry | {key: desired[key] for key in ("namespace", "name") if key in desired}


def _read_cma(body: Json) -> Json:
    spec = body.get("spec") or {}
    defaults = [it | (it.get("defaultConfig") or {}) for it in spec.get("supportedConfigs") or ()]
    status = _renamed(body.get("status") or {}, *_DEFAULTS)
    return body | {"spec": spec | {"defaultConfigs": defaults}, "status": status}


def _write_cma(body: Json) -> Json:
    if "status" not in body:
        return body
    return body | {"status": _renamed(body["status"], *reversed(_DEFAULTS))}


def _renamed(fields: Json, old: str, new: str) -> Json:
    return {new if key == old else key: value for key, value in fields.items()}


MANAGED_CLUSTER_ADDON = Conversion(_read_addon, _write_addon)
CLUSTER_MANAGEMENT_ADDON = Conversion(_read_cma, _write_cma)
