"""Move a template's objects to a config's agentInstallNamespace."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ocm_async.addons.render.limits import RenderError
from ocm_async.addons.render.orphans import is_namespace
from ocm_async.addons.render.pods import pod_path
from ocm_async.apis.work_spec import ManifestId, ResourceId, resource_id
from ocm_async.kube.resource import Json

_BINDINGS = ("RoleBinding", "ClusterRoleBinding")
# A manifest does not tell whether its kind is namespaced. These are, and pods need them at hand.
_BESIDE_PODS = {
    *(("", it) for it in ("serviceaccounts", "configmaps", "secrets", "services", "pods")),
    *(("apps", it) for it in ("deployments", "daemonsets", "statefulsets", "replicasets")),
    *(("batch", it) for it in ("jobs", "cronjobs")),
    *(("rbac.authorization.k8s.io", it) for it in ("roles", "rolebindings")),
    ("", "persistentvolumeclaims"),
}


def own_namespaces(manifests: Iterable[ManifestId]) -> frozenset[str]:
    """Return those that the template makes, or has pods in. One of them may be the empty name."""
    return frozenset(
        it.name if is_namespace(it) else it.namespace
        for it in manifests
        if is_namespace(it) or pod_path(it)
    )


class Move(NamedTuple):
    """It leaves its arguments as they are."""

    to: str
    # Only these namespaces move, and their manifestConfigs with them. OCM moves every one.
    only: frozenset[str] | None

    def manifest(self, found: ManifestId, body: Json) -> Json:
        metadata = dict(body["metadata"])
        if self._moves(found.resource):
            metadata["namespace"] = self.to
        if found.kind == "Namespace" and (self.only is None or is_namespace(found)):
            metadata["name"] = self.to
        result = body | {"metadata": metadata}
        if found.kind in _BINDINGS:
            if "subjects" not in body and self.only is None:
                raise RenderError("failed to find field subjects")
            if "subjects" in body:
                result["subjects"] = self._subject(body["subjects"])
        return result

    def manifest_config(self, config: Json) -> Json:
        target = resource_id(config["resourceIdentifier"])
        if self.only is None or not self._moves(target):
            return config
        return config | {"resourceIdentifier": target._replace(namespace=self.to)._asdict()}

    def _moves(self, target: ResourceId) -> bool:
        if self.only is None:
            return bool(target.namespace)
        namespaced = bool(target.namespace) or (target.group, target.resource) in _BESIDE_PODS
        return namespaced and target.namespace in self.only

    def _subject(self, subject: Any) -> Any:
        if isinstance(subject, list):
            return list(map(self._subject, subject))
        if not isinstance(subject, dict):
            return subject
        home = subject.get("namespace")
        stays = self.only is not None and home and str(home) not in self.only
        return subject if stays else subject | {"namespace": self.to}
