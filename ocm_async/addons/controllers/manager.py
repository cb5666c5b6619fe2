"""The group `addon-manager`: all that OCM's add-on manager does, to run in its place."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from ocm_async.addons.controllers import registration, rollout, template
from ocm_async.addons.controllers.cluster.registration import Registrar
from ocm_async.addons.hub.sources import UPSTREAM
from ocm_async.brake import RemovalSettings
from ocm_async.runtime import Controller, Flags


class Settings(Flags):
    manager_account: Annotated[str, Field(pattern=r"^[a-z0-9][-a-z0-9]*/[a-z0-9][-.a-z0-9]*$")] = (
        f"{UPSTREAM.namespace}/addon-manager-controller-sa"
    )
    """NAMESPACE/NAME of the account to which add-ons grant their hub roles and signing CAs."""


def controllers(
    family: Sequence[Controller], settings: Settings, removals: RemovalSettings
) -> list[Controller]:
    """Those of the family that work on a hub, and those that never work beside upstream."""
    registrar = Registrar(settings.manager_account, removals.restore_window)
    return [
        *(controller for controller in family if controller.warns_of),
        rollout.controller(registrar.prepared),
        *registration.controllers(registrar),
        template.controller(removals),
    ]
