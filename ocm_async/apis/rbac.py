"""Roles and their bindings. Rules and subjects are compared in order, as OCM compares them."""

from typing import Annotated, ClassVar, Self

from ocm_async.apis.base.record import NULL_IS_EMPTY, Object, Part, Word, Words, at, record
from ocm_async.apis.base.sharing import SHARED
from ocm_async.apis.meta import OwnerReference
from ocm_async.kube.resource import Resource

RBAC = "rbac.authorization.k8s.io"


@record
class Rule(Part):
    api_groups: Words = ()
    resources: Words = ()
    resource_names: Words = ()
    verbs: Words = ()
    non_resource_urls: Words = at("nonResourceURLs", default=())


@record
class BindingSubject(Part):
    kind: Word
    name: str
    api_group: Word = ""
    namespace: str = ""


@record
class RoleRef(Part):
    api_group: Word
    kind: Word
    name: Word


@record
class Role(Object):
    resource: ClassVar = Resource(RBAC, "v1", "roles", "Role")

    rules: Annotated[tuple[Rule, ...], NULL_IS_EMPTY, SHARED] = ()


@record
class RoleBinding(Object):
    resource: ClassVar = Resource(RBAC, "v1", "rolebindings", "RoleBinding")

    subjects: Annotated[tuple[BindingSubject, ...], NULL_IS_EMPTY, SHARED] = ()
    role_ref: Annotated[RoleRef, SHARED]

    def must_be_replaced_to_become(self, wanted: Self) -> bool:
        return self.role_ref != wanted.role_ref


@record
class ClusterRoleBinding(RoleBinding):
    resource: ClassVar = Resource(
        RBAC, "v1", "clusterrolebindings", "ClusterRoleBinding", namespaced=False
    )


@record
class OwnedRoleBinding(RoleBinding):
    """For bindings whose subjects and owners are their own, and so not worth sharing."""

    subjects: Annotated[tuple[BindingSubject, ...], NULL_IS_EMPTY] = ()
    owners: Annotated[tuple[OwnerReference, ...], NULL_IS_EMPTY] = at(
        "metadata", "ownerReferences", default=()
    )


def account_user(account: str) -> str:
    """The user name of the ServiceAccount "namespace/name"."""
    return f"system:serviceaccount:{account.replace('/', ':')}"
