"""The flags of this family."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from ocm_async.multicluster.marks import ADMIN_NAME, VERRAZZANO_NAMESPACE
from ocm_async.multicluster.scope import DEFAULT_SELECTOR, Scope, parse_names, parse_selector
from ocm_async.runtime import Flags

DEFAULT_SECRET = f"{VERRAZZANO_NAMESPACE}/verrazzano-cluster-agent"


def valid_name(name: str) -> str:
    if not name or name != name.strip() or not name.isprintable():
        raise ValueError("expected a name as placements spell it, with no space around it")
    return name


def _valid_secret(reference: str) -> str:
    if not re.fullmatch(r"[a-z0-9][-a-z0-9]*/[a-z0-9][-.a-z0-9]*(/[-.\w]+)?", reference):
        raise ValueError("expected NAMESPACE/NAME or NAMESPACE/NAME/KEY")
    return reference


def _valid_names(text: str) -> str:
    parse_names(text)
    return text


def _valid_selector(text: str) -> str:
    parse_selector(text)
    return text


class Settings(Flags):
    cluster_name: Annotated[str, AfterValidator(valid_name)] | None = None
    """This cluster's name in placements. Default: from Verrazzano's Secrets, else local."""
    admin_kubeconfig: str | None = None
    """Kubeconfig file for the admin cluster. It makes this a managed cluster."""
    admin_kubeconfig_secret: Annotated[str, AfterValidator(_valid_secret)] = DEFAULT_SECRET
    """NAMESPACE/NAME[/KEY] of a Secret to use if it exists and no file is given."""
    sync_namespaces: Annotated[str, AfterValidator(_valid_names)] | None = None
    """Namespaces to take from the admin cluster, comma-separated, or * for all of them."""
    sync_namespace_selector: Annotated[str, AfterValidator(_valid_selector)] = DEFAULT_SELECTOR
    """Otherwise, the labels of the local namespaces to take: KEY=VALUE or KEY, comma-separated."""
    create_namespaces: bool = False
    """Create a missing namespace for an object that the admin cluster places here."""

    @model_validator(mode="after")
    def _flags_agree(self) -> Self:
        own_secret = self.admin_kubeconfig_secret != DEFAULT_SECRET
        if self.admin_kubeconfig and own_secret:
            raise ValueError("give --admin-kubeconfig or --admin-kubeconfig-secret, not both")
        if self.cluster_name == ADMIN_NAME and (self.admin_kubeconfig or own_secret):
            raise ValueError(f"--cluster-name: {ADMIN_NAME} is the admin cluster; choose another")
        if self.sync_namespaces and self.sync_namespace_selector != DEFAULT_SELECTOR:
            raise ValueError("give --sync-namespaces or --sync-namespace-selector, not both")
        return self

    def scope(self) -> Scope:
        if self.sync_namespaces:
            return Scope(names=parse_names(self.sync_namespaces))
        return Scope(labels=parse_selector(self.sync_namespace_selector))
