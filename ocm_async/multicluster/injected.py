"""The part of a child's payload that its cluster fills in, because the template asks for it."""

from dataclasses import replace

from ocm_async.apis.core import Secret
from ocm_async.apis.multicluster import Child

_TOKEN_TYPE = "kubernetes.io/service-account-token"
_ACCOUNT_NAME = "kubernetes.io/service-account.name"
_ACCOUNT_UID = "kubernetes.io/service-account.uid"

# Kubernetes sets these only while they are empty, so a template's own value can stand.
_FILLED_ONCE = ("token", "namespace")


def keeping_injected(existing: Child, wanted: Child) -> Child:
    """`wanted`, with what the cluster has put into `existing` and would only put back."""
    kept = {
        key: existing.data[key]
        for key in _injected_keys(existing, wanted)
        if key in existing.data and not (key in _FILLED_ONCE and wanted.data.get(key))
    }
    return replace(wanted, data={**wanted.data, **kept}) if kept else wanted


def outdated(existing: Child, wanted: Child) -> list[str]:
    """The annotations that belong to a token which is not kept."""
    account = _account(existing)
    return [_ACCOUNT_UID] if account and account != _account(wanted) else []


def _injected_keys(existing: Child, wanted: Child) -> list[str]:
    if isinstance(wanted, Secret):
        # One account's token must never pass for another's. OpenShift adds the last key.
        same = _account(wanted) and _account(wanted) == _account(existing)
        return [*_FILLED_ONCE, "ca.crt", "service-ca.crt"] if same else []
    requests = {
        "service-ca.crt": wanted.annotations.get("service.beta.openshift.io/inject-cabundle"),
        "ca-bundle.crt": wanted.labels.get("config.openshift.io/inject-trusted-cabundle"),
    }
    return [key for key, request in requests.items() if request == "true"]


def _account(child: Child) -> str | None:
    is_token = isinstance(child, Secret) and child.type == _TOKEN_TYPE
    return child.annotations.get(_ACCOUNT_NAME) if is_token else None
