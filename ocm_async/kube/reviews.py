"""Ask an API server what our own credentials may do."""

from ocm_async.kube.client import Client
from ocm_async.kube.errors import Unavailable
from ocm_async.kube.resource import Json, Resource

REVIEWS = Resource(
    "authorization.k8s.io",
    "v1",
    "selfsubjectaccessreviews",
    "SelfSubjectAccessReview",
    namespaced=False,
)


async def allowed(client: Client, attributes: Json) -> bool:
    """Send one SelfSubjectAccessReview. It stores nothing, so a dry run may ask too."""
    review = {
        "apiVersion": REVIEWS.api_version,
        "kind": REVIEWS.kind,
        "spec": {"resourceAttributes": attributes},
    }
    status = (await client.post(REVIEWS.collection(), review)).get("status")
    answer = status.get("allowed") if isinstance(status, dict) else None
    if not isinstance(answer, bool):
        raise Unavailable(f"the reply from {client.server} is not an access review")
    return answer
