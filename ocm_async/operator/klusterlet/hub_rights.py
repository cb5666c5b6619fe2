"""What an agent must be allowed to do on its hub.

The first denial is named in a condition, so the order is upstream's.
"""

from collections.abc import Iterable

from ocm_async.runtime import Right

_CLUSTER = "cluster.open-cluster-management.io"
_REGISTER = "register.open-cluster-management.io"
_WORK = "work.open-cluster-management.io"
_CERTIFICATES = "certificates.k8s.io"


def to_bootstrap() -> list[Right]:
    return _rights(
        [
            (_CLUSTER, "managedclusters", "", "", "create get"),
            (_CERTIFICATES, "certificatesigningrequests", "", "", "create get list watch"),
        ]
    )


def to_run(cluster: str) -> list[Right]:
    return _rights(
        [
            (_CERTIFICATES, "certificatesigningrequests", "", "", "get list watch"),
            (_CLUSTER, "managedclusters", "", cluster, "get list update watch"),
            (_CLUSTER, "managedclusters/status", "", cluster, "patch update"),
            (_REGISTER, "managedclusters/clientcertificates", "", "", "renew"),
            ("coordination.k8s.io", "leases", cluster, "managed-cluster-lease", "get update"),
            ("", "events", cluster, "", "create patch update"),
            ("events.k8s.io", "events", cluster, "", "create patch update"),
            (_WORK, "manifestworks", cluster, "", "get list watch update"),
            (_WORK, "manifestworks/status", cluster, "", "patch update"),
        ]
    )


def as_go_prints(right: Right) -> str:
    return (
        "&ResourceAttributes{{Namespace:{namespace},Verb:{verb},Group:{group},Version:,"
        "Resource:{resource},Subresource:{subresource},Name:{name},"
        "FieldSelector:nil,LabelSelector:nil,}}"
    ).format_map(right.attributes())


def _rights(rows: Iterable[tuple[str, str, str, str, str]]) -> list[Right]:
    return [
        Right(group, resource, name, verb, namespace)
        for group, resource, namespace, name, verbs in rows
        for verb in verbs.split()
    ]
