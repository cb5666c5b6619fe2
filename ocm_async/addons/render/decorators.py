"""What is added to a template's objects: credentials, placement, mirrors, proxy and namespace."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ocm_async.addons.render.config import Config
from ocm_async.addons.render.limits import MOST_CONTAINERS, RenderError, at_most
from ocm_async.apis.addon_template import TemplateRegistration
from ocm_async.apis.work_spec import ManifestId
from ocm_async.kube.resource import Json

BINDINGS = ("RoleBinding", "ClusterRoleBinding")
HUB_KUBECONFIG_PATH = "/managed/hub-kubeconfig/kubeconfig"

_DEFAULT_NAMESPACE = "open-cluster-management-agent-addon"
_CA_FOLDER, _CA_FILE = "/managed/proxy-ca", "ca-bundle.crt"


class Volume(NamedTuple):
    name: str
    path: str
    source: Json


def is_decorated(manifest: ManifestId) -> bool:
    return manifest.group == "apps" and manifest.kind in ("Deployment", "DaemonSet")


def decorate(
    workload: Json,
    addon: str,
    registrations: Sequence[TemplateRegistration],
    environment: Mapping[str, str],
    config: Config,
) -> None:
    """Change a workload that `typed` has just copied, and keep it in that form."""
    pod = workload["spec"]["template"]["spec"]
    containers = pod["containers"] or ()
    at_most(MOST_CONTAINERS, len(containers), "it has {} containers")
    variables = {**environment, **proxy_environment(config)}
    volumes = list(_credentials(addon, registrations))
    if "CA_BUNDLE_FILE_PATH" in variables:
        source = {"configMap": {"name": ca_name(addon)}}
        volumes.append(Volume("proxy-ca-bundle", _CA_FOLDER, source))
    env = [{"name": key, "value": it} if it else {"name": key} for key, it in variables.items()]
    mounts = [{"name": it.name, "mountPath": it.path} for it in volumes]
    _extend(pod, "volumes", [{"name": it.name, **it.source} for it in volumes])
    if config.node_selector is not None:
        _set(pod, "nodeSelector", config.node_selector)
        _set(pod, "tolerations", config.tolerations)
    prefix = f"{workload['kind'].lower()}s:{workload['metadata'].get('name', '')}"
    for container in containers:
        _extend(container, "env", env)
        _extend(container, "volumeMounts", mounts)
        _set(container, "image", config.mirrored(container.get("image", "")))
        for requirement in reversed(config.requirements):
            if requirement.matches(f"{prefix}:{container['name']}"):
                container["resources"] = requirement.resources
                break


def proxy_environment(config: Config) -> dict[str, str]:
    variables = {
        spelling: value
        for name in ("http_proxy", "https_proxy", "no_proxy")
        if (value := getattr(config, name))
        for spelling in (name.upper(), name)
    }
    if variables and config.ca_bundle:
        variables["CA_BUNDLE_FILE_PATH"] = f"{_CA_FOLDER}/{_CA_FILE}"
    return variables


def ca_name(addon: str) -> str:
    return f"{addon}-proxy-ca"


def ca_config_map(addon: str, config: Config) -> Json:
    metadata = {"name": ca_name(addon), "namespace": config.namespace or _DEFAULT_NAMESPACE}
    data = {_CA_FILE: config.ca_bundle}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def moved(manifest: Json, namespace: str) -> Json:
    """The argument is left as it is. An object without a namespace is taken to need none."""
    metadata = dict(manifest["metadata"])
    if metadata.get("namespace"):
        metadata["namespace"] = namespace
    if manifest["kind"] == "Namespace":
        metadata["name"] = namespace
    result = manifest | {"metadata": metadata}
    if manifest["kind"] in BINDINGS:
        if "subjects" not in manifest:
            raise RenderError("failed to find field subjects")
        if isinstance(subjects := manifest["subjects"], list):
            result["subjects"] = [
                it | {"namespace": namespace} if isinstance(it, dict) else it for it in subjects
            ]
    return result


def _credentials(addon: str, registrations: Sequence[TemplateRegistration]) -> Iterator[Volume]:
    """The Secrets that the cluster's registration agent fills."""
    for registration in registrations:
        if registration.type == "KubeClient":
            source = {"secret": {"secretName": f"{addon}-hub-kubeconfig"}}
            yield Volume("hub-kubeconfig", "/managed/hub-kubeconfig", source)
        elif registration.type == "CustomSigner":
            if registration.custom_signer is None:
                raise RenderError("custom signer is nil")
            signer = registration.custom_signer.signer_name.replace("/", "-")
            source = {"secret": {"secretName": f"{addon}-{signer}-client-cert"}}
            yield Volume(f"cert-{signer.replace('.', '-')}", f"/managed/{signer}", source)


def _extend(parent: Json, field: str, items: Sequence[Json]) -> None:
    _set(parent, field, [*parent.get(field, ()), *items])


def _set(parent: Json, field: str, value: Any) -> None:
    if value:
        parent[field] = value
    else:
        parent.pop(field, None)
