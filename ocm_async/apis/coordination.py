"""Built-in kinds of the coordination group."""

from typing import ClassVar

from pydantic import AwareDatetime

from ocm_async.apis.base.record import Object, at, record
from ocm_async.apis.core import LEASES


@record
class Lease(Object):
    """Another program's. Our own election works on the plain JSON."""

    resource: ClassVar = LEASES

    holder: str | None = at("spec", "holderIdentity", default=None, write=False)
    seconds: int = at("spec", "leaseDurationSeconds", default=0, write=False)
    renewed: AwareDatetime | None = at("spec", "renewTime", default=None, write=False)
