"""Find the Klusterlets and ClusterManagers that a changed object concerns.

The rules are the union of upstream's old and current ones. Upstream wakes the first owner that it
happens to list; we wake all that match.
"""

from dataclasses import replace

from ocm_async.apis.base.record import Key, Object
from ocm_async.apis.operator import ClusterManager, Installation, Klusterlet
from ocm_async.operator.sources import (
    CERTIFICATE_SECRETS,
    CLUSTER_MANAGERS,
    KLUSTERLETS,
    KUBECONFIG_SECRETS,
)
from ocm_async.runtime import Caches

DEFAULT_AGENT_NAMESPACE = "open-cluster-management-agent"
DEFAULT_HUB_NAMESPACE = "open-cluster-management-hub"

_HUB_DEPLOYMENT_SUFFIXES = (
    "registration-controller",
    "registration-webhook",
    "work-controller",
    "work-webhook",
    "placement-controller",
    "addon-manager-controller",
    "addon-webhook",
)


def agent_namespace(klusterlet: Klusterlet) -> str:
    """Where the agents' Deployments and Secrets are."""
    if klusterlet.hosted:
        return klusterlet.name
    return klusterlet.spec_namespace or DEFAULT_AGENT_NAMESPACE


def hub_namespace(manager: ClusterManager) -> str:
    """Where the hub's Deployments and certificates are."""
    return manager.name if manager.hosted else DEFAULT_HUB_NAMESPACE


def klusterlets_for_namespace(namespace: str, caches: Caches) -> list[Key]:
    found = caches.cached(KLUSTERLETS).lookup(_klusterlet_namespaces, namespace)
    return sorted(klusterlet.key for klusterlet in found.readable)


def cluster_managers_for_namespace(namespace: str, caches: Caches) -> list[Key]:
    found = caches.cached(CLUSTER_MANAGERS).lookup(_cluster_manager_namespaces, namespace)
    return sorted(manager.key for manager in found.readable)


def klusterlet_secret_keys(secret: Object, caches: Caches) -> list[Key]:
    if secret.name not in KUBECONFIG_SECRETS:
        return []
    return klusterlets_for_namespace(secret.namespace, caches)


def klusterlet_deployment_keys(deployment: Object, caches: Caches) -> list[Key]:
    if not deployment.name.endswith("-agent"):
        return []
    return klusterlets_for_namespace(deployment.namespace, caches)


def cluster_manager_deployment_keys(deployment: Object, caches: Caches) -> list[Key]:
    if not deployment.name.endswith(_HUB_DEPLOYMENT_SUFFIXES):
        return []
    return cluster_managers_for_namespace(deployment.namespace, caches)


def cluster_manager_configmap_keys(configmap: Object, caches: Caches) -> list[Key]:
    return cluster_managers_for_namespace(configmap.namespace, caches)


def cluster_manager_secret_keys(secret: Object, caches: Caches) -> list[Key]:
    if secret.name not in CERTIFICATE_SECRETS:
        return []
    return cluster_managers_for_namespace(secret.namespace, caches)


def more_than_status(old: Installation | None, new: Installation | None) -> bool:
    """Upstream reconciles on every status write. If we did too, a disagreement would never rest."""
    return old is None or new is None or replace(old, conditions=new.conditions) != new


def _klusterlet_namespaces(klusterlet: Klusterlet) -> tuple[str, ...]:
    return (agent_namespace(klusterlet),)


def _cluster_manager_namespaces(manager: ClusterManager) -> tuple[str, ...]:
    return (manager.name, hub_namespace(manager))
