"""What rendering refuses. docs/templates.md lists the limits."""

from ocm_async.runtime import Terminal

_MIB = 1 << 20

LARGEST_TEMPLATE = 2 * _MIB  # bytes of JSON, as all sizes here
LARGEST_CONFIG = 1 * _MIB
LARGEST_RENDERING = 4 * _MIB
LARGEST_WORK = 512_000  # the manifests of one work, as the hub's webhook admits them
MOST_MANIFESTS = 2000
MOST_CONTAINERS = 64  # in one workload
MOST_RULES = 256  # in each list of registries, resource requirements or registrations
DEEPEST_MANIFEST = 100


class RenderError(Terminal):
    """These inputs give no works. Its text names places and variables, and never quotes a value."""


class ClusterRenderError(RenderError):
    """The fault is in an annotation of the ManagedCluster, and not in any config."""


def at_most(limit: int, amount: int, what: str) -> None:
    """`what` is a sentence with a place for the number."""
    if amount > limit:
        raise RenderError(f"{what.format(f'more than {limit:,}')}, which is the limit")
