"""Who the agent of one add-on on one cluster is. The names are wire formats of OCM's agents."""

import re
from typing import NamedTuple

from ocm_async.apis.addon import CertificateSubject
from ocm_async.apis.addon_template import TemplateSigner
from ocm_async.apis.rbac import RBAC, BindingSubject, account_user

PREFIX = "system:open-cluster-management"
# Certificates from before OCM v1.3 name it. Every user is in it, so it grants nothing more.
AUTHENTICATED = "system:authenticated"


class Agent(NamedTuple):
    cluster: str
    addon: str

    @property
    def user(self) -> str:
        return f"{self.group}:agent:{self.addon}-agent"

    @property
    def group(self) -> str:
        return f"{PREFIX}:cluster:{self.cluster}:addon:{self.addon}"

    @property
    def fleet_group(self) -> str:
        """The add-on's agents on all clusters."""
        return f"{PREFIX}:addon:{self.addon}"

    @property
    def token_user(self) -> str:
        return account_user(f"{self.cluster}/{self.addon}-agent")

    @property
    def host(self) -> str:
        return f"{self.addon}.addon.open-cluster-management.io"

    @property
    def subject(self) -> CertificateSubject:
        return CertificateSubject(user=self.user, groups=(self.group, self.fleet_group))

    def subject_for(self, signer: TemplateSigner) -> CertificateSubject:
        if (given := signer.subject) is None:
            return self.subject
        return CertificateSubject(
            user=given.user, groups=given.groups, organization_units=given.organization_units
        )


def agent_of(subject: BindingSubject, addon: str) -> Agent | None:
    """The agent whose cluster group or token user this is."""
    found = re.fullmatch(f"(?:{PREFIX}:cluster|system:serviceaccount):([^:]+):.*", subject.name)
    agent = found and Agent(found[1], addon)
    return agent if agent and subject.name in (agent.group, agent.token_user) else None


def user(name: str) -> BindingSubject:
    return BindingSubject(kind="User", api_group=RBAC, name=name)


def group(name: str) -> BindingSubject:
    return BindingSubject(kind="Group", api_group=RBAC, name=name)
