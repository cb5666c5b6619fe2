from dataclasses import replace

import pytest

from ocm_async.addons.controllers.owner import with_owner
from ocm_async.apis.addon import GROUP
from ocm_async.apis.meta import OwnerReference
from ocm_async.runtime.intents import Terminal

OURS = OwnerReference(
    api_version=f"{GROUP}/v1alpha1",
    kind="ClusterManagementAddOn",
    name="logs",
    uid="u1",
    controller=True,
    block_owner_deletion=True,
)
UPSTREAMS = replace(OURS, api_version=f"{GROUP}/v1beta1")
OTHER = OwnerReference(api_version="v1", kind="ConfigMap", name="keeper", uid="u2")
NAMESAKE = replace(OURS, api_version="example.com/v1", controller=None)

CASES = {
    "none": ((), (OURS,)),
    "ours": ((OURS,), (OURS,)),
    "the other API version": ((UPSTREAMS,), (UPSTREAMS,)),
    "another owner": ((OTHER,), (OTHER, OURS)),
    "a namesake of another group": ((NAMESAKE,), (NAMESAKE, OURS)),
    "an earlier definition": ((replace(UPSTREAMS, uid="old"), OTHER), (OURS, OTHER)),
    "not the controller": ((replace(OURS, controller=False),), (OURS,)),
    "not blocking": ((replace(OURS, block_owner_deletion=None),), (OURS,)),
}


@pytest.mark.parametrize(("before", "after"), CASES.values(), ids=CASES)
def test_the_reference_is_replaced_in_place_or_appended(before, after):
    assert with_owner(before, OURS) == after


@pytest.mark.parametrize("ours", [(), (replace(OURS, controller=None),)])
def test_another_controller_is_not_displaced(ours):
    with pytest.raises(Terminal, match="ConfigMap keeper controls this add-on"):
        with_owner((*ours, replace(OTHER, controller=True)), OURS)
