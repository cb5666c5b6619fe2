"""What is added to a template's pods: credentials, variables, proxy, placement and mirrors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ocm_async.addons.render.config import Config
from ocm_async.addons.render.corrections import Correction, Corrections
from ocm_async.addons.render.limits import MOST_CONTAINERS, RenderError, at_most
from ocm_async.addons.render.pods import containers_of
from ocm_async.apis.addon_template import TemplateRegistration
from ocm_async.apis.work_spec import ManifestId
from ocm_async.kube.resource import Json

HUB_KUBECONFIG_PATH = "/managed/hub-kubeconfig/kubeconfig"
DEFAULT_NAMESPACE = "open-cluster-management-agent-addon"

_CA_FOLDER, _CA_FILE = "/managed/proxy-ca", "ca-bundle.crt"


class Volume(NamedTuple):
    name: str
    path: str
    source: Json


def ocm_decorates(manifest: ManifestId) -> bool:
    return manifest.group == "apps" and manifest.kind in ("Deployment", "DaemonSet")


class Decorator(NamedTuple):
    """It changes a pod's spec in place, and keeps it in the form that `typed` gives."""

    addon: str
    config: Config
    corrections: Corrections
    registrations: Sequence[TemplateRegistration]  # whose Secrets the pod can mount
    environment: Mapping[str, str]

    def decorate(self, workload: ManifestId, pod: Json) -> None:
        by_ocm = (pod.get("containers") or []) if ocm_decorates(workload) else []
        containers = containers_of(pod) if Correction.EVERY_POD in self.corrections else by_ocm
        at_most(MOST_CONTAINERS, len(containers), "it has {} containers")
        volumes = list(self._volumes())
        self._add(pod, "volumes", [{"name": it.name, **it.source} for it in volumes], "name")
        self._place(pod)
        variables = {**self.environment, **proxy_environment(self.config)}
        env = [{"name": key, "value": it} if it else {"name": key} for key, it in variables.items()]
        mounts = [{"name": it.name, "mountPath": it.path} for it in volumes]
        for container in containers:
            # OCM appends its variables, and the last wins. Any other container keeps its own.
            ours_win = any(container is it for it in by_ocm)
            self._add(container, "env", env, "name", ours_win)
            self._add(container, "volumeMounts", mounts, "mountPath")
            whole_segments = Correction.MIRRORS in self.corrections
            if image := self.config.mirrored(container.get("image") or "", whole_segments):
                container["image"] = image
            else:
                container.pop("image", None)
        for container in by_ocm:
            self._set_resources(workload, container)

    def _volumes(self) -> Iterator[Volume]:
        yield from _credentials(self.addon, self.registrations)
        if mounts_proxy_ca(self.config):
            yield Volume(
                "proxy-ca-bundle", _CA_FOLDER, {"configMap": {"name": ca_name(self.addon)}}
            )

    def _add(
        self, parent: Json, field: str, ours: list[Json], key: str, ours_win: bool = False
    ) -> None:
        own = [it for it in parent.get(field) or () if it is not None]
        items = [*own, *ours]
        if Correction.ENVIRONMENT in self.corrections:  # server-side apply refuses a repeated key
            winners = {it.get(key): it for it in (items if ours_win else (*ours, *own))}
            items = [winners[name] for name in dict.fromkeys(it.get(key) for it in items)]
        if items:
            parent[field] = items

    def _place(self, pod: Json) -> None:
        given = {"nodeSelector": self.config.node_selector, "tolerations": self.config.tolerations}
        separately = Correction.NODE_PLACEMENT in self.corrections
        for field, value in given.items():
            if (value if separately else self.config.node_selector) is not None:
                _set(pod, field, value)

    def _set_resources(self, workload: ManifestId, container: Json) -> None:
        container_id = f"{workload.kind.lower()}s:{workload.name}:{container['name']}"
        for requirement in reversed(self.config.requirements):
            if requirement.matches(container_id):
                container["resources"] = requirement.resources
                return


def proxy_environment(config: Config) -> dict[str, str]:
    variables = {
        spelling: value
        for name in ("http_proxy", "https_proxy", "no_proxy")
        if (value := getattr(config, name))
        for spelling in (name.upper(), name)
    }
    if mounts_proxy_ca(config):
        variables["CA_BUNDLE_FILE_PATH"] = f"{_CA_FOLDER}/{_CA_FILE}"
    return variables


def mounts_proxy_ca(config: Config) -> bool:
    return bool(config.ca_bundle and (config.http_proxy or config.https_proxy or config.no_proxy))


def ca_name(addon: str) -> str:
    return f"{addon}-proxy-ca"


def ca_config_map(addon: str, config: Config, namespace: str) -> Json:
    metadata = {"name": ca_name(addon), "namespace": namespace}
    data = {_CA_FILE: config.ca_bundle}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def _credentials(addon: str, registrations: Sequence[TemplateRegistration]) -> Iterator[Volume]:
    """Yield the Secrets that the cluster's registration agent fills."""
    for registration in registrations:
        if registration.type == "KubeClient":
            source = {"secret": {"secretName": f"{addon}-hub-kubeconfig"}}
            yield Volume("hub-kubeconfig", "/managed/hub-kubeconfig", source)
        elif registration.type == "CustomSigner":
            if registration.custom_signer is None:
                raise RenderError("custom signer is nil", "give the registration a customSigner")
            signer = registration.custom_signer.signer_name.replace("/", "-")
            source = {"secret": {"secretName": f"{addon}-{signer}-client-cert"}}
            yield Volume(f"cert-{signer.replace('.', '-')}", f"/managed/{signer}", source)


def _set(parent: Json, field: str, value: Any) -> None:
    if value:
        parent[field] = value
    else:
        parent.pop(field, None)
