"""The flags that all removals share."""

from typing import Annotated

from pydantic import Field

from ocm_async.runtime.process.settings import Flags, Seconds


class RemovalSettings(Flags):
    uninstall_delay: Seconds = 5
    """Seconds for which an add-on or a multi-cluster copy must be unwanted before it goes."""
    uninstall_brake: bool = True
    """Hold a mass uninstall until someone approves it."""
    uninstall_brake_percent: Annotated[float, Field(ge=0, lt=100)] = 25
    """A mass uninstall takes more than this share of an add-on's clusters, or of the copies."""
    uninstall_brake_clusters: Annotated[int, Field(ge=0)] = 10
    """A mass uninstall also takes more than this number of them."""
    uninstall_brake_window: Seconds = 300
    """Seconds for which a finished uninstall still counts towards a mass uninstall."""
    restore_window: Seconds = 600
    """Seconds for which a restore may still bring back an object that was not seen to go."""

    def is_mass_uninstall(self, removals: int, size: int) -> bool:
        share = self.uninstall_brake_percent * size
        return removals > self.uninstall_brake_clusters and removals * 100 > share
