"""Warnings about what is rendered as OCM's manager renders it, and is seldom what was meant.

To correct any of it would restart agents at each handover between the two managers.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ocm_async.addons.render.config import Config
from ocm_async.addons.render.decorators import (
    BINDINGS,
    ca_config_map,
    is_decorated,
    proxy_environment,
)
from ocm_async.addons.render.parsed import Parsed
from ocm_async.apis.work_spec import ManifestId, resource_id
from ocm_async.kube.resource import Json
from ocm_async.text import abridged

_LOOKS_LIKE_A_NAME = re.compile(r" *\.?[A-Za-z_][\w.]{0,63} *", re.ASCII)


def of_config(config: Config) -> Iterator[str]:
    if config.tolerations and config.node_selector is None:
        yield "nodePlacement.tolerations is ignored without a nodeSelector; add `nodeSelector: {}`"


def of_template(template: Parsed) -> Iterator[str]:
    if template.has_ttl:
        yield "deleteOption.ttlSecondsAfterFinished is ignored, since the work would be made again"
    if not template.manifests:
        yield (
            "the template has no manifests, so all that it deployed is removed; "
            "the brake holds that as it would an uninstall"
        )


def of_tags(manifest: ManifestId, unknown: Collection[str], secret: bool) -> Iterator[str]:
    """Braces in a Secret may be part of a password."""
    if unknown:
        tags = [f"{{{{{it}}}}}" for it in unknown if _LOOKS_LIKE_A_NAME.fullmatch(it)]
        named = f": {abridged(tags)}" if tags and not secret else ""
        yield f"{manifest} has tags with no value, which become empty{named}"


def of_fields(manifest: ManifestId, dropped: Iterable[str]) -> Iterator[str]:
    if names := [name[:64] for name in dict.fromkeys(dropped)]:
        yield f"{manifest} loses fields that Kubernetes 1.35 does not have: {abridged(names)}"


def of_pods(manifest: ManifestId, body: Json, addon: str, config: Config) -> Iterator[str]:
    pod: Any = body
    while isinstance(pod, dict) and "containers" not in pod:
        pod = pod.get("spec") or pod.get("template") or pod.get("jobTemplate")
    if not isinstance(pod, dict):
        return
    missed = ["initContainers"] if is_decorated(manifest) else ["initContainers", "containers"]
    images = [it.get("image") for field in missed for it in _entries(pod.get(field))]
    if any(isinstance(it, str) and config.mirrored(it) != it for it in images):
        yield (
            f"{manifest} has images that are not mirrored: registries apply only to the "
            "`containers` of Deployments and DaemonSets"
        )
    if is_decorated(manifest) and config.ca_bundle and proxy_environment(config):
        namespace = ca_config_map(addon, config)["metadata"]["namespace"]
        if not config.namespace and manifest.namespace != namespace:
            yield (
                f"{manifest} cannot mount the proxy's CA bundle, which goes to {namespace}; "
                "set agentInstallNamespace"
            )


def of_subjects(
    manifest: ManifestId, body: Json, accounts: Collection[str], namespace: str
) -> Iterator[str]:
    """`accounts` are the template's own, which move along."""
    for subject in _entries(body.get("subjects")) if manifest.kind in BINDINGS else ():
        name, home = str(subject.get("name")), subject.get("namespace") or namespace
        if home != namespace and name not in accounts and subject.get("kind") == "ServiceAccount":
            yield (
                f"{manifest} no longer binds the ServiceAccount {home}/{name}: "
                f"agentInstallNamespace moves every subject to {namespace}"
            )


def of_manifest_configs(used: Iterable[Json], own: Iterable[Json], namespace: str) -> Iterator[str]:
    if own and own != used:
        yield "the template's manifestConfigs are ignored: only the default template's apply"
    for config in used if namespace else ():
        target = resource_id(config["resourceIdentifier"])
        if target.namespace not in ("", namespace) and "*" not in target.namespace:
            yield (
                f"the manifestConfigs entry for {target.resource} {target.namespace}/{target.name} "
                f"matches nothing, since agentInstallNamespace moves the objects to {namespace}"
            )


def of_condition_rules(configs: Iterable[Json]) -> Iterator[str]:
    for config in configs:
        if any(it.get("condition") == "Complete" for it in config.get("conditionRules") or ()):
            target = resource_id(config["resourceIdentifier"])
            yield (
                f"the condition rule Complete of {target.resource} {target.name} prevents updates "
                "and rollbacks: the agent leaves a complete work alone, even if its Job has failed"
            )


def _entries(value: Any) -> list[Json]:
    return [it for it in value if isinstance(it, dict)] if isinstance(value, list) else []
