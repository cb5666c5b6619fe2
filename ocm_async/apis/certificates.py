"""CertificateSigningRequests (CSRs).

Their status has two endpoints: an approver writes conditions to /approval, and a signer writes the
certificate to /status. So there is a record for each of the two.
"""

from typing import Annotated, ClassVar

from ocm_async.apis.base.record import NULL_IS_EMPTY, Object, Part, Word, Words, at, record
from ocm_async.apis.base.sharing import SHARED
from ocm_async.kube.resource import Json, Resource

GROUP = "certificates.k8s.io"
SIGNERS = Resource(GROUP, "v1", "signers", "Signer", namespaced=False)  # exists only in RBAC rules

_REQUESTS = (GROUP, "v1", "certificatesigningrequests", "CertificateSigningRequest", False)
_FORWARDED_USER = "open-cluster-management.io/csr-user"


class _StatusThroughApproval(Resource):
    def path(self, namespace: str, name: str, subresource: str = "") -> str:
        return super().path(namespace, name, subresource and "approval")


def is_built_in_signer(signer: str) -> bool:
    """Kubernetes itself signs whatever is approved for these."""
    return signer.startswith("kubernetes.io/")


@record
class RequestCondition(Part):
    type: Word
    status: Word = ""
    reason: Word = ""
    message: Word = ""
    last_update_time: Word | None = None
    last_transition_time: Word | None = None


@record
class SigningRequest(Object):
    """A CSR as its approver sees it."""

    resource: ClassVar = _StatusThroughApproval(*_REQUESTS)

    signer: Word = at("spec", "signerName", write=False)
    usages: Annotated[Words, SHARED] = at("spec", "usages", default=(), write=False)
    # Who created it, as the API server authenticated them.
    user: Word = at("spec", "username", default="", write=False)
    groups: Annotated[Words, SHARED] = at("spec", "groups", default=(), write=False)
    # For whom OCM's gRPC server created it. Any creator can set this annotation.
    forwarded_user: Word = at("metadata", "annotations", _FORWARDED_USER, default="", write=False)
    conditions: Annotated[tuple[RequestCondition, ...], NULL_IS_EMPTY] = at(
        "status", "conditions", default=()
    )
    # PEM in base64, as on the wire. It is dropped once an approver or signer has nothing to add.
    request: str = at("openRequest", default="", write=False, repr=False)

    @classmethod
    def prepared(cls, body: Json) -> Json:
        status, spec = body.get("status") or {}, body["spec"]
        verdicts = {each.get("type") for each in status.get("conditions") or ()}
        settled = (
            status.get("certificate")
            or verdicts & {"Denied", "Failed"}
            or ("Approved" in verdicts and is_built_in_signer(spec.get("signerName")))
        )
        return body if settled else body | {"openRequest": spec.get("request")}

    @property
    def settled(self) -> bool:
        return not self.request

    @property
    def approved(self) -> bool:
        return any(each.type == "Approved" for each in self.conditions)


@record
class IssuedCertificate(Object):
    """A CSR as its signer sees it."""

    resource: ClassVar = Resource(*_REQUESTS)

    certificate: str = at("status", "certificate", default="", repr=False)  # PEM in base64
