"""Which templates the caches hold. Each can be a megabyte, and most are for other clusters."""

from dataclasses import replace
from functools import partial

from ocm_async.apis.multicluster import Wrapper
from ocm_async.controllers.multicluster.marks import is_copy
from ocm_async.controllers.multicluster.turns import is_large
from ocm_async.runtime import Source


def local_wrappers(kind: type[Wrapper]) -> Source[Wrapper]:
    return Source(kind, trim=_unless_in_use)


def originals_for(cluster: str, kind: type[Wrapper], namespace: str) -> Source[Wrapper]:
    trim = partial(_unless_placed_on, cluster)
    return Source(kind, namespace=namespace, trim=trim, may_mute=is_large)


def _unless_in_use(local: Wrapper) -> Wrapper:
    """It goes by the finalizer, since this cluster's name can come late, and can change."""
    return local if local.finalizer in local.finalizers or is_copy(local) else _trimmed(local)


def _unless_placed_on(cluster: str, original: Wrapper) -> Wrapper:
    return original if original.is_placed_on(cluster) else _trimmed(original)


def _trimmed(wrapper: Wrapper) -> Wrapper:
    return replace(wrapper, template=None, trimmed=True)
