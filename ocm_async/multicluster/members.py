"""The managed clusters that have joined an admin cluster. Each has a namespace of its own there.

That namespace holds the cluster's account, its Lease and its Deliveries. Its annotations give the
cluster's name, and the namespaces whose sources may be placed on it.
"""

import hashlib
import re
import shlex
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from ocm_async.apis.base.record import OUR_PREFIX, Key, Unreadable, UnreadableError
from ocm_async.apis.coordination import Heartbeat
from ocm_async.apis.core import LEASES, Namespace, ServiceAccount
from ocm_async.apis.delivery import Delivery
from ocm_async.apis.rbac import RBAC
from ocm_async.kube.resource import Json
from ocm_async.memo import MIB, memoized
from ocm_async.runtime import Caches, Right, Source, as_rules, may
from ocm_async.text import utc

MEMBER_LABEL = f"{OUR_PREFIX}cluster-namespace"
NAME_ANNOTATION = f"{OUR_PREFIX}cluster-name"
ALLOWED_ANNOTATION = f"{OUR_PREFIX}allowed-namespaces"
EVERY_NAMESPACE = "*"
AGENT = "ocm-async-agent"  # names the ServiceAccount, the Role, the RoleBinding and the Lease

MEMBERS = Source(Namespace, labels={MEMBER_LABEL: "true"})
HEARTBEATS = Source(Heartbeat, name=AGENT)
HEARTBEAT_PERIOD = 60.0  # seconds
SILENT_AFTER = timedelta(seconds=5 * HEARTBEAT_PERIOD)


class Member(NamedTuple):
    name: str
    namespace: str
    allowed: frozenset[str]

    def takes(self, namespace: str) -> bool:
        return namespace in self.allowed or EVERY_NAMESPACE in self.allowed


@lru_cache(maxsize=16384)
def namespace_of(cluster: str) -> str:
    """The digest keeps apart the names that differ only in case, or past the part that is shown."""
    shown = re.sub("[^a-z0-9]+", "-", cluster.lower())[:32].strip("-") or "cluster"
    return f"ocm-async-{shown}-{hashlib.sha256(cluster.encode()).hexdigest()[:16]}"


def member_in(namespace: Namespace | Unreadable | None) -> Member | None:
    """Only the one namespace that belongs to a name can stand for it."""
    if isinstance(namespace, Unreadable):
        raise UnreadableError(namespace)
    if namespace is None or namespace.deleting:
        return None
    name, allowed = (namespace.annotations.get(it) for it in (NAME_ANNOTATION, ALLOWED_ANNOTATION))
    if name is None or allowed is None or namespace.name != namespace_of(name):
        return None
    return Member(name, namespace.name, _parsed(allowed))


def member_at(namespace: str, caches: Caches) -> Member | None:
    return member_in(caches.cached(MEMBERS).entry(Key("", namespace)))


def member_named(cluster: str, caches: Caches) -> Member | None:
    return member_at(namespace_of(cluster), caches)


def last_contact(member: Member, caches: Caches) -> datetime | None:
    heartbeat = caches.cached(HEARTBEATS).entry(Key(member.namespace, AGENT))
    return heartbeat.last_contact if isinstance(heartbeat, Heartbeat) else None


def why_silent(contact: datetime | None, now: datetime) -> str:
    if contact is None:
        return "its agent has never connected"
    silent = now - contact > SILENT_AFTER
    return f"its agent has been silent since {utc(contact)}" if silent else ""


def join_command(cluster: str, namespaces: Iterable[str]) -> str:
    """A name in a placement can be any text, and people paste this into a shell."""
    listed = f"--namespaces={','.join(sorted(namespaces))}"
    return shlex.join(["ocm-async", "cluster", "add", cluster, listed])


def agent_rights(namespace: str) -> list[Right]:
    """All that a managed cluster may do on the admin cluster."""
    return [
        *may(Delivery, "get", "list", "watch", namespace=namespace),
        *may(Delivery, "patch", subresource="status", namespace=namespace),
        *may(LEASES, "get", "patch", name=AGENT, namespace=namespace),
        Right("", "serviceaccounts/token", AGENT, "create", namespace),
    ]


def objects_for(cluster: str, allowed: Iterable[str]) -> list[Json]:
    """What joins a cluster, in the order in which to create it."""
    namespace = namespace_of(cluster)
    marks = {
        "labels": {MEMBER_LABEL: "true"},
        "annotations": {NAME_ANNOTATION: cluster, ALLOWED_ANNOTATION: ",".join(sorted(allowed))},
    }

    def inside(api_version: str, kind: str, **fields: object) -> Json:
        metadata = {"name": AGENT, "namespace": namespace}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}

    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, **marks}},
        inside("v1", ServiceAccount.resource.kind),
        # The server times the writes only of an object that was created with some field.
        inside(
            LEASES.api_version, LEASES.kind, spec={"leaseDurationSeconds": SILENT_AFTER.seconds}
        ),
        inside(f"{RBAC}/v1", "Role", rules=as_rules(agent_rights(namespace))),
        inside(
            f"{RBAC}/v1",
            "RoleBinding",
            roleRef={"apiGroup": RBAC, "kind": "Role", "name": AGENT},
            subjects=[{"kind": "ServiceAccount", "name": AGENT, "namespace": namespace}],
        ),
    ]


@memoized(MIB, lambda allowed: 500 + 30 * len(allowed))
def _parsed(allowed: str) -> frozenset[str]:
    return frozenset(allowed.replace(",", " ").split())
