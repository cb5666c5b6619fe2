"""Share an add-on's manifests among its works.

A manifest keeps its work and its position. If it moved, the cluster's agent could delete the object
for one work before it applied the other.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import count

from ocm_async.apis.work_spec import ManifestId
from ocm_async.controllers.addon.hub.template.limits import LARGEST_WORK
from ocm_async.controllers.addon.hub.template.render import Manifest

# Works are filled only this far, so that their manifests have room to grow.
FULL = LARGEST_WORK * 4 // 5


def split(
    manifests: Sequence[Manifest],
    stored: Mapping[int, Sequence[ManifestId]],
    taken: Collection[int] = (),
) -> dict[int, list[Manifest]]:
    """By each work's number. A stored work may end up empty. No new one gets a `taken` number."""
    homeless = {each.id: each for each in manifests}
    works: dict[int, list[Manifest]] = {}
    for number, ids in sorted(stored.items()):
        kept = works[number] = [homeless.pop(each) for each in ids if each in homeless]
        size = _size(kept)
        while size > LARGEST_WORK:  # the hub would refuse it
            size -= kept[-1].size
            homeless[kept[-1].id] = kept.pop()
    room = {number: FULL - _size(kept) for number, kept in works.items()}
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


def _size(manifests: Sequence[Manifest]) -> int:
    return sum(each.size for each in manifests)
