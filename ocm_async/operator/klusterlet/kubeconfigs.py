"""Judge the kubeconfig in each of a Klusterlet's three Secrets, in upstream's words.

A Secret is untrusted input. One that asks for a program, a local file or a SOCKS proxy raises
`Untestable`: it may well work for the agent, so it gives no finding either way.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

import anyio.to_thread

from ocm_async.apis.base.record import Key
from ocm_async.apis.core import Secret
from ocm_async.kube import kubeconfig
from ocm_async.kube.connection import Connection, UnsupportedProxy
from ocm_async.operator.conditions import LONGEST_MESSAGE, Diagnosis
from ocm_async.operator.klusterlet import hub_rights
from ocm_async.pki import pem
from ocm_async.runtime import ConfigError, Right

HUB_SECRET_MISSING = "HubKubeConfigSecretMissing"


class Untestable(Exception):
    """We cannot connect as the agent does."""


class Obstacle(NamedTuple):
    """The first right that a hub did not confirm."""

    right: Right
    error: str | None  # None if the hub answered, and said no


Review = Callable[[Connection, Sequence[Right]], Awaitable[Obstacle | None]]


async def hub_degraded(
    key: Key, secret: Secret | None, cluster_name: str, review: Review
) -> Diagnosis:
    if secret is None:
        message = f"Failed to get hub kubeconfig secret {_quoted(key)}: {_not_found(key)}"
        return Diagnosis(True, HUB_SECRET_MISSING, message)
    if "kubeconfig" not in secret.data:
        message = (
            f"Failed to get kubeconfig from {_command(key, 'kubeconfig')}. This is set by the "
            "klusterlet registration deployment, but the CSR must be approved by the "
            "cluster-admin on the hub."
        )
        return Diagnosis(True, "HubKubeConfigMissing", message)
    try:
        connection = await _load(secret)
    except ConfigError as error:
        message = f"Failed to build hub kube client with hub config secret {_quoted(key)}: {error}"
        return Diagnosis(True, "HubKubeConfigError", message)
    if not cluster_name and "cluster-name" not in secret.data:
        message = (
            f"Failed to get cluster name from {_command(key, 'cluster-name')}. "
            "This is set by the klusterlet registration deployment."
        )
        return Diagnosis(True, "ClusterNameMissing", message)

    cluster_name = cluster_name or (secret.value("cluster-name") or b"").decode(errors="replace")
    server = f"to apiserver {connection.server_as_written}"
    obstacle = await review(connection, hub_rights.to_run(cluster_name))
    if obstacle is None:
        message = f"Hub kubeconfig secret {key} {server} is working"
        return Diagnosis(False, "HubConnectionFunctional", message)
    using = f"with hub config secret {_quoted(key, '/')} {server}"
    if obstacle.error is None:
        return Diagnosis(True, "HubKubeConfigUnauthorized", _denied(obstacle, using))
    return Diagnosis(True, "HubKubeConfigError", _unanswered(obstacle, using))


async def bootstrap_degraded(key: Key, secret: Secret | None, review: Review) -> Diagnosis:
    if secret is None:
        message = f"Failed to get bootstrap secret {_quoted(key)}: {_not_found(key)}"
        return Diagnosis(True, "BootstrapSecretMissing", message)
    using = f"with bootstrap secret {_quoted(key, '/')}"
    try:
        connection = await _load(secret)
    except ConfigError as error:
        message = f"Failed to build bootstrap kube client {using} to apiserver : {error}"
        return Diagnosis(True, "BootstrapSecretError", message)

    server = f"to apiserver {connection.server_as_written}"
    obstacle = await review(connection, hub_rights.to_bootstrap())
    if obstacle is None:
        message = f"Bootstrap secret {key} {server} is configured correctly"
        return Diagnosis(False, "BootstrapSecretFunctional", message)
    if obstacle.error is None:
        return Diagnosis(
            True, "BootstrapSecretUnauthorized", _denied(obstacle, f"{using} {server}")
        )
    message = _unanswered(obstacle, f"with bootstrap secret {_quoted(key)}")
    return Diagnosis(True, "BootstrapSecretError", message)


def both_degraded(bootstrap: Diagnosis, hub: Diagnosis) -> Diagnosis:
    first = bootstrap.message[: LONGEST_MESSAGE // 2]  # so that it never crowds out the second
    return Diagnosis(True, f"{bootstrap.reason},{hub.reason}", f"{first}\n{hub.message}")


async def ready_to_apply(key: Key, secret: Secret | None) -> Diagnosis:
    """Whether a hosted Klusterlet has a kubeconfig for its cluster. No connection is made."""
    try:
        if secret is None:
            raise ConfigError(_not_found(key))
        await _load(secret)
    except ConfigError as error:
        message = f"Failed to build managed cluster clients: {error}"
        return Diagnosis(False, "KlusterletPrepareFailed", message)
    message = "Klusterlet is ready to apply"
    if secret.created:
        message += f", the external managed kubeconfig secret was created at: {secret.created}"
    return Diagnosis(True, "KlusterletPrepared", message)


async def _load(secret: Secret) -> Connection:
    """In a thread, since a Secret can hold a mebibyte of YAML."""
    try:
        return await anyio.to_thread.run_sync(_connection, secret)
    except (kubeconfig.UnsafeKubeconfig, UnsupportedProxy) as error:
        cause = "it uses a SOCKS proxy" if isinstance(error, UnsupportedProxy) else error
        raise Untestable(f"the kubeconfig in Secret {secret.key} is not checked: {cause}") from None


def _connection(secret: Secret) -> Connection:
    content = secret.value("kubeconfig")
    if content is None:
        raise ConfigError(f"unable to find kubeconfig in secret {_quoted(secret.key)}")
    connection = kubeconfig.from_secret(content, secret.value("tls.crt"), secret.value("tls.key"))
    if connection.encrypted:
        _check_certificates(connection)
    return connection


def _check_certificates(connection: Connection) -> None:
    """Refuse what client-go refuses when the agent builds its client."""
    if isinstance(connection.authority, bytes):
        if not connection.verify:
            raise ConfigError("it sets both a certificate authority and insecure-skip-tls-verify")
        if not pem.readable_certificates(connection.authority):
            raise ConfigError("its certificate-authority-data holds no PEM certificate")
    if isinstance(connection.certificate, bytes) and isinstance(connection.key, bytes):
        certificates = pem.readable_certificates(connection.certificate)
        if not certificates:
            raise ConfigError("its client certificate is not a PEM certificate")
        if pem.key_of(certificates[0], connection.key) is None:
            raise ConfigError("its client key is unreadable or does not match the certificate")


def _quoted(key: Key, separator: str = " ") -> str:
    return f'"{key.namespace}"{separator}"{key.name}"'


def _not_found(key: Key) -> str:
    return f'secrets "{key.name}" not found'


def _command(key: Key, entry: str) -> str:
    return f"`kubectl get secret -n {_quoted(key)} -ojsonpath='{{.data.{entry}}}'`"


def _denied(obstacle: Obstacle, using: str) -> str:
    attributes = hub_rights.as_go_prints(obstacle.right)
    return f"Operation for resource {attributes} is not allowed {using}"


def _unanswered(obstacle: Obstacle, using: str) -> str:
    return f"Failed to create {hub_rights.as_go_prints(obstacle.right)} {using}: {obstacle.error}"
