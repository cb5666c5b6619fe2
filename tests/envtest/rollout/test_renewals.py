"""A certificate request is judged by the revision that its cluster has."""

import pytest

from ocm_async.pki.signing import issued_by
from tests.envtest.registration.agents import CUSTOM, HOME, add_authority, ask, until_signed
from tests.envtest.registration.world import FLEET_GROUP, group_of, let_manager_read, signer
from tests.envtest.rollout.managed import HASTY, TEMPLATE, spec


def signing_for(user, tag):
    subject = {"user": user, "groups": [group_of("c2"), FLEET_GROUP]}
    return spec(tag, registration=[signer(CUSTOM, "ca", subject=subject)])


@pytest.mark.parametrize("change", ["edited", "pruned"])
async def test_a_waiting_cluster_renews_its_certificate_during_a_halt(managed, change):
    hub = managed.hub
    issuer = await add_authority(hub, "ca")
    await let_manager_read(hub, "secrets", HOME)
    await managed.on_v1(signing_for("old", "1"))
    if change == "edited":
        await managed.want("v1", **HASTY)
        await hub.patch(TEMPLATE, "v1", {"spec": signing_for("new", "crash")})
    else:
        await hub.create(TEMPLATE, "v2", spec=signing_for("new", "crash"))
        await managed.want("v2", **HASTY)
        await hub.delete(TEMPLATE, "v1")
    await managed.until("halted")

    await ask(hub, "addon-c2", "c2", CUSTOM, user="old")

    assert issued_by(await until_signed(hub, "addon-c2"), issuer)
