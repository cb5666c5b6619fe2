"""The operator API of Open Cluster Management. We write nothing of it but conditions."""

from typing import Annotated, ClassVar

from ocm_async.apis.base.record import NULL_IS_EMPTY, Part, Word, at, record
from ocm_async.apis.meta import HasConditions
from ocm_async.kube.resource import Resource

GROUP = "operator.open-cluster-management.io"


@record
class FeatureGate(Part):
    feature: Word
    mode: Word = "Disable"


@record
class Installation(HasConditions):
    """What a Klusterlet and a ClusterManager have in common."""

    generation: int = at("metadata", "generation", default=0, write=False)
    mode: Word = at("spec", "deployOption", "mode", default="", write=False)


@record
class Klusterlet(Installation):
    """The agents that join one cluster to a hub."""

    resource: ClassVar = Resource(GROUP, "v1", "klusterlets", "Klusterlet", namespaced=False)

    spec_namespace: Word = at("spec", "namespace", default="", write=False)
    cluster_name: Word = at("spec", "clusterName", default="", write=False)
    registration_gates: Annotated[tuple[FeatureGate, ...], NULL_IS_EMPTY] = at(
        "spec", "registrationConfiguration", "featureGates", default=(), write=False
    )
    auth_type: Word = at(
        "spec",
        "registrationConfiguration",
        "registrationDriver",
        "authType",
        default="",
        write=False,
    )
    # The agents' pods resolve this name to an address of the Klusterlet's choosing.
    aliased_host: Word = at("spec", "hubApiServerHostAlias", "hostname", default="", write=False)

    @property
    def hosted(self) -> bool:
        """Whether the agents run outside their cluster. Detached is the old name for Hosted."""
        return self.mode in ("Hosted", "SingletonHosted", "Detached")

    @property
    def singleton(self) -> bool:
        return self.mode in ("Singleton", "SingletonHosted")

    @property
    def multiple_hubs(self) -> bool:
        modes = (gate.mode for gate in self.registration_gates if gate.feature == "MultipleHubs")
        return next(modes, None) == "Enable"


@record
class ClusterManager(Installation):
    """The components of a hub."""

    resource: ClassVar = Resource(
        GROUP, "v1", "clustermanagers", "ClusterManager", namespaced=False
    )

    @property
    def hosted(self) -> bool:
        return self.mode == "Hosted"
