from tests.envtest.soak.expected import differences
from tests.envtest.soak.run import Soak
from tests.envtest.soak.world import World


async def test_the_fleet_converges_after_every_kind_of_fault(own_cluster, crds, second, lab):
    summary = await Soak(await own_cluster(crds()), second, lab, seed=1).run(seconds=6)

    assert summary["kill_leader"] == 1
    assert summary["writes"] > 50


async def test_the_model_notices_a_fleet_that_nobody_serves(hub, second):
    world = World(hub, second)
    await world.create()
    await world.set_addon("c0/logs", "token")
    await hub.label("ServiceAccount", "c0/other-agent", {"touched": "true"})

    wrong = {difference.partition(":")[0] for difference in await differences(world)}

    assert {"accounts", "c0/logs", "Available", "stranger ServiceAccount c0/other-agent"} <= wrong
