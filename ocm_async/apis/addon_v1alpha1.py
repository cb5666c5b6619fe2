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


def _read_addon(body: Json) -> Json:
    annotations = dict(body["metadata"].get("annotations") or {})
    annotations.pop(INSTALL_NAMESPACE, None)
    if namespace := (body.get("spec") or {}).get("installNamespace"):
        annotations[INSTALL_NAMESPACE] = namespace
    status = body.get("status") or {}
    registrations = [
        {"type": "kubeClient", "kubeClient": {"driver": status.get("kubeClientDriver")}}
        for entry in status.get("registrations") or ()
        if entry.get("signerName") == HUB_CLIENT_SIGNER
    ]
    return body | {
        "metadata": body["metadata"] | {"annotations": annotations},
        "status": status | {"registrations": registrations},
    }


def _write_addon(body: Json) -> Json:
    metadata = dict(body.get("metadata", {}))
    annotations = dict(metadata.pop("annotations", {}))
    if INSTALL_NAMESPACE not in annotations:
        return body
    spec = body.get("spec", {}) | {"installNamespace": annotations.pop(INSTALL_NAMESPACE)}
    if annotations:
        metadata["annotations"] = annotations
    return body | {"metadata": metadata, "spec": spec}


MANAGED_CLUSTER_ADDON = Conversion(_read_addon, _write_addon)
