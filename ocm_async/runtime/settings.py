"""The runtime's settings. Each field is a flag, and its docstring is the flag's help."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from ocm_async.apis.addon import GROUP as ADDON_GROUP
from ocm_async.kube import kubeconfig
from ocm_async.kube.connection import Connection
from ocm_async.kube.transport import Limits

DEFAULT_NAMESPACE = "open-cluster-management"

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NamespaceName = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")]
ObjectName = Annotated[str, Field(pattern=r"^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$")]


def split_address(address: str) -> tuple[str | None, int]:
    """Split HOST:PORT. An empty host gives None, which means every address."""
    try:
        url = urlsplit(f"//{address}")
        if url.port is not None:
            return url.hostname, url.port
    except ValueError:
        pass
    raise ValueError("expected HOST:PORT, such as 127.0.0.1:8080, or :8080 for every address")


def _valid_address(address: str) -> str:
    split_address(address)
    return address


# Each field of a subclass becomes a command-line flag.
class Flags(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ClusterSettings(Flags):
    kubeconfig: str | None = None
    """Kubeconfig file. Default: KUBECONFIG, else the pod's credentials, else ~/.kube/config."""
    context: str | None = None
    """Kubeconfig context. Default: the current one."""
    kube_api_qps: Annotated[float, Field(ge=0)] = 0
    """Cap on requests per second. With 0, the server's 429 replies set the pace."""
    request_timeout: Seconds = 30
    """Seconds until a request is given up."""
    watch_timeout: Annotated[Seconds, Field(ge=1)] = 60
    """Seconds within which each watch is replaced, so that a silent one is noticed."""
    addon_api_version: Literal["v1alpha1", "v1beta1"] | None = None
    """Version of the add-on API. Default: the storage version, else the preferred one."""

    def connection(self) -> Connection:
        return kubeconfig.load(self.kubeconfig, self.context)

    def limits(self) -> Limits:
        return Limits(
            request_timeout=self.request_timeout,
            watch_timeout=self.watch_timeout,
            watch_grace=max(1.0, self.watch_timeout / 6),
            qps=self.kube_api_qps,
        )

    def pinned_versions(self) -> dict[str, str]:
        return {ADDON_GROUP: self.addon_api_version} if self.addon_api_version else {}


class LeaseSettings(Flags):
    leader_elect: bool = True
    """Write only while holding the Lease."""
    namespace: NamespaceName | None = None
    """Namespace of the Lease. Default: the pod's, else open-cluster-management."""
    lease_name: ObjectName = "ocm-async"
    """Name of the Lease."""
    lease_duration: Seconds = 15
    """Seconds that a standby waits for a Lease that is no longer renewed."""
    renew_deadline: Seconds = 10
    """Seconds after its last renewal at which a leader stops writing."""
    retry_period: Seconds = 2
    """Seconds between attempts to take or renew the Lease."""

    @model_validator(mode="after")
    def _timings_are_safe(self) -> Self:
        if not self.retry_period < self.renew_deadline < self.lease_duration:
            raise ValueError(
                "--retry-period must be less than --renew-deadline, "
                "and that less than --lease-duration"
            )
        return self

    def lease_namespace(self) -> str:
        return self.namespace or kubeconfig.pod_namespace() or DEFAULT_NAMESPACE


class RunSettings(Flags):
    dry_run: bool = False
    """Log and count what would change, but write nothing and take no Lease."""
    http_address: Annotated[str, AfterValidator(_valid_address)] = "127.0.0.1:8080"
    """HOST:PORT that serves /healthz, /readyz and /metrics."""
    workers: Annotated[int, Field(ge=1, le=1024)] = 32
    """Concurrent reconciles for each controller."""
    resync_period: Seconds = 600
    """Seconds between passes over everything in the cache."""
    discovery_period: Seconds = 10
    """Seconds between looks for an API that a controller is waiting for."""
    fight_threshold: Annotated[int, Field(ge=0)] = 5
    """Back off after making the same change this many times in a row. 0 never does."""
