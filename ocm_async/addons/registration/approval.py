"""Which CSRs are approved: those in which a cluster asks for its own agent's identity."""

from collections.abc import Iterable

from ocm_async.addons.registration.identity import AUTHENTICATED, PREFIX, Agent
from ocm_async.apis.addon import CertificateSubject
from ocm_async.apis.addon_template import TemplateSigner
from ocm_async.apis.certificates import SigningRequest
from ocm_async.pki.requests import Request

# It creates CSRs for the clusters that reach the hub through it, and names each in an annotation.
GRPC_SERVER = "system:serviceaccount:open-cluster-management-hub:grpc-server-sa"

_USAGES = {"digital signature", "key encipherment", "client auth"}


def objection(
    csr: SigningRequest, request: Request, agent: Agent, signers: Iterable[TemplateSigner]
) -> str | None:
    """`signers` are the template's entries for the CSR's signer; a hub client's has none."""
    subjects = [agent.subject_for(signer) for signer in signers]
    usages = _USAGES | {"server auth"} if subjects else _USAGES
    if not is_from_cluster(csr, agent.cluster):
        return f"it was not requested by the agent of cluster {agent.cluster}"
    if not any(_asks_for(csr, request, it, agent) for it in subjects or [agent.subject]):
        return "its subject is not the one that the add-on registers with"
    if request.other_names or not request.hosts <= {agent.host}:
        return f"it asks for a name besides its subject and {agent.host}"
    if "client auth" not in csr.usages or not usages.issuperset(csr.usages):
        return f"its usages must include client auth, and be among: {', '.join(sorted(usages))}"
    return None


def is_from_cluster(csr: SigningRequest, cluster: str) -> bool:
    joined_through_iam = f"open-cluster-management:{cluster}" in csr.groups
    return bool(_klusterlet_id(csr, cluster)) or joined_through_iam


def _klusterlet_id(csr: SigningRequest, cluster: str) -> str:
    """The ID that ends the user name of that cluster's registration agent, if it asks."""
    requester = csr.forwarded_user if csr.user == GRPC_SERVER else csr.user
    owner, _, klusterlet_id = requester.rpartition(":")
    return klusterlet_id if owner == f"{PREFIX}:{cluster}" else ""


def _asks_for(
    csr: SigningRequest, request: Request, subject: CertificateSubject, agent: Agent
) -> bool:
    if len(request.users) != 1:
        return False
    [user] = request.users
    return (
        (user == subject.user if subject.user else _is_default_user(user, csr, agent))
        and request.groups - {AUTHENTICATED} == set(subject.groups) - {AUTHENTICATED}
        and request.units == set(subject.organization_units)
    )


def _is_default_user(user: str, csr: SigningRequest, agent: Agent) -> bool:
    """A klusterlet fills a missing user in: with its own ID up to v1.2, then with the add-on."""
    owner, _, name = user.rpartition(":")
    # A user from AWS IAM does not show the klusterlet's ID.
    klusterlet_id = _klusterlet_id(csr, agent.cluster) or name
    return bool(name) and owner == f"{agent.group}:agent" and name in (agent.addon, klusterlet_id)
