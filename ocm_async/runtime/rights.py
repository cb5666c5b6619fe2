"""The RBAC permissions that controllers declare.

The manifests' roles, the `check` command and the tests are all made from these declarations.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ocm_async.apis.base.record import Object
from ocm_async.apis.core import EVENTS, LEASES
from ocm_async.kube.resource import Json, Resource
from ocm_async.runtime.source import Source


@dataclass(frozen=True, order=True)
class Right:
    """One RBAC permission: a verb on a resource, perhaps limited to a name or a namespace."""

    group: str
    resource: str  # with "/subresource" if there is one
    name: str  # empty for any
    verb: str
    namespace: str = ""  # empty for all
    optional: bool = False  # the controller works without it
    account: str = ""  # "namespace/name" of the impersonated account that needs it; empty for ours

    def __str__(self) -> str:
        plural, slash, subresource = self.resource.partition("/")
        target = f"{plural}.{self.group}".rstrip(".") + slash + subresource
        named = f" named {self.name}" if self.name else ""
        where = f" in {self.namespace}" if self.namespace else ""
        return f"{self.verb} {target}{named}{where}" + (
            f" as {self.account}" if self.account else ""
        )

    def attributes(self) -> Json:
        """Return it as the `resourceAttributes` of an access review."""
        resource, _, subresource = self.resource.partition("/")
        return {
            "group": self.group,
            "resource": resource,
            "subresource": subresource,
            "name": self.name,
            "verb": self.verb,
            "namespace": self.namespace,
        }


def may(
    target: Source[Any] | type[Object] | Resource,
    *verbs: str,
    subresource: str = "",
    name: str = "",
    namespace: str = "",
    optional: bool = False,
    account: str = "",
) -> list[Right]:
    """Declare a permission for each verb. A source limits them to its name and namespace."""
    if isinstance(target, Source):
        name, namespace = target.selection.name, target.selection.namespace
        target = target.kind
    resource = target if isinstance(target, Resource) else target.resource
    path = f"{resource.plural}/{subresource}" if subresource else resource.plural
    right = Right(resource.group, path, name, "", namespace, optional, account)
    # The name of a new object is not known when its creation is authorised.
    return [replace(right, verb=verb, name="" if verb == "create" else name) for verb in verbs]


EVENT_RIGHTS = may(EVENTS, "create", "patch")


def lease_rights(namespace: str, name: str) -> list[Right]:
    return may(LEASES, "get", "create", "update", name=name, namespace=namespace)


def as_rules(rights: Iterable[Right]) -> list[Json]:
    """Return the fewest RBAC rules that grant these permissions, in a stable order."""
    wanted = {(right.group, right.resource, right.name, right.verb) for right in rights}
    verbs: dict[tuple[str, str, str], list[str]] = {}
    for group, resource, name, verb in sorted(wanted):
        if not name or (group, resource, "", verb) not in wanted:
            verbs.setdefault((group, resource, name), []).append(verb)
    rules: dict[tuple[object, ...], Json] = {}
    for (group, resource, name), allowed in verbs.items():
        rule = rules.setdefault(
            (group, resource, bool(name), *allowed), {"apiGroups": [group], "resources": [resource]}
        )
        if name:
            rule.setdefault("resourceNames", []).append(name)
    return [rule | {"verbs": list(identity[3:])} for identity, rule in rules.items()]
