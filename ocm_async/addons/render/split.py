"""Share an add-on's manifests among its works.

A manifest keeps its work and its position, unless the work has outgrown the hub's limit. A move is
a risk, so what holds data moves last.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import count

from ocm_async.addons.render.limits import LARGEST_WORK
from ocm_async.addons.render.manifests import Manifest
from ocm_async.apis.work_spec import ManifestId

# Works are filled only this far, so that their manifests have room to grow.
FULL = LARGEST_WORK * 4 // 5
# Deleting one of these deletes what it holds. The first have the best claim to stay.
_HOLD_DATA = (
    *("Namespace", "PersistentVolumeClaim", "PersistentVolume"),
    *("CustomResourceDefinition", "StatefulSet"),
)


def split(
    manifests: Sequence[Manifest],
    stored: Mapping[int, Sequence[ManifestId]],
    taken: Collection[int] = (),
) -> dict[int, list[Manifest]]:
    """By each work's number. A stored work may end up empty. No new one gets a `taken` number."""
    homeless = {each.id: each for each in manifests}
    successors = {each.id.unversioned: each.id for each in manifests}  # in a newer API version
    works: dict[int, list[Manifest]] = {}
    room: dict[int, int] = {}
    for number, ids in sorted(stored.items()):
        now = (each if each in homeless else successors.get(each.unversioned) for each in ids)
        held = [homeless[each] for each in dict.fromkeys(now) if each in homeless]
        kept = works[number] = _fitting(held)
        for manifest in kept:
            del homeless[manifest.id]
        if len(kept) == len(held):  # two works that gave to each other would wait for ever
            room[number] = FULL - _size(kept)
    free = (number for number in count() if number not in stored and number not in taken)
    newest, left = list[Manifest](), 0
    for manifest in sorted(homeless.values(), key=lambda it: -it.size):
        roomiest = max(room, key=room.__getitem__, default=None)
        if roomiest is not None and (manifest.size < room[roomiest] or not works[roomiest]):
            works[roomiest].append(manifest)
            room[roomiest] -= manifest.size
            continue
        if manifest.size >= left:
            newest, left = works.setdefault(next(free), []), FULL
        newest.append(manifest)
        left -= manifest.size
    return works


def _fitting(manifests: Sequence[Manifest]) -> list[Manifest]:
    """As many as the hub admits in one work, in their order."""
    ranks = {kind: rank for rank, kind in enumerate(_HOLD_DATA)}
    staying, left = set(), LARGEST_WORK
    for manifest in sorted(manifests, key=lambda it: ranks.get(it.id.kind, len(ranks))):
        if manifest.size <= left:
            staying.add(manifest.id)
            left -= manifest.size
    return [manifest for manifest in manifests if manifest.id in staying]


def _size(manifests: Sequence[Manifest]) -> int:
    return sum(each.size for each in manifests)
