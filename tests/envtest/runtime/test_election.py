import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from ocm_async.sandbox import fleet, placements
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.copier import add_original, copier, edit_original, until_copied

LEASE = "open-cluster-management/ocm-async"
RENEW_DEADLINE = 2
QUICK = "--lease-duration=3", f"--renew-deadline={RENEW_DEADLINE}", "--retry-period=0.1"
PATIENT = "--lease-duration=600", "--renew-deadline=500", "--retry-period=0.1"


def leads(operator):
    return operator.metric("leader_election_master_status", name="ocm-async") == 1


@pytest.fixture
def replica(hub, lab):
    async def start(timings, *flags):
        operator = await lab.start(
            hub, *timings, *flags, controllers=[copier()], elect=True, wait=False
        )
        await eventually(lambda: operator.metric("ocm_async_controller_synced"))
        await eventually(lambda: any(it.status for it in operator.proxy.seen(".*/leases")))
        return operator

    return start


async def leader_and_standby(replica, timings):
    leader = await replica(timings)
    await eventually(lambda: leads(leader))
    return leader, await replica(timings)


async def test_a_standby_is_ready_and_silent_then_takes_a_released_lease_without_a_list(
    hub, replica
):
    leader, standby = await leader_and_standby(replica, PATIENT)
    await add_original(hub)
    await until_copied(hub)
    status, text = await standby.fetch("/readyz?verbose")
    assert (status, standby.proxy.writes()) == (200, [])
    assert "[+]lease: standing by" in text
    standby.proxy.requests.clear()

    await leader.stop()
    await edit_original(hub, v="2")

    await until_copied(hub, v="2")
    assert standby.proxy.seen("LIST") == []
    spec = (await hub.get("Lease", LEASE))["spec"]
    assert spec["leaseTransitions"] == 1
    assert re.fullmatch(r"[-\d]{10}T[:\d]{8}\.\d{6}Z", spec["renewTime"])


async def test_a_leader_that_cannot_renew_stops_before_the_standby_starts(hub, replica):
    await add_original(hub)
    leader, standby = await leader_and_standby(replica, QUICK)
    await until_copied(hub)
    hung = leader.proxy.hang(".*/leases")
    edits = iter(range(10**6))

    async def edit_until_taken_over():
        await edit_original(hub, v=str(next(edits)))
        assert not (leads(leader) and leads(standby))
        return standby.proxy.writes()

    await eventually(edit_until_taken_over)

    assert leader.proxy.writes()[-1].at < standby.proxy.writes()[0].at
    assert (await leader.fetch("/readyz"))[0] == 200
    hung.end()
    await standby.stop()
    await edit_original(hub, v="back")
    await until_copied(hub, v="back")


async def test_a_write_that_lands_after_a_failover_does_no_harm(hub, replica):
    await add_original(hub)
    leader, _ = await leader_and_standby(replica, PATIENT)
    await until_copied(hub)
    late = leader.proxy.hang("PATCH")
    await edit_original(hub, v="stale")
    await eventually(lambda: late.hits)
    await leader.stop()
    await edit_original(hub, v="fresh")
    await until_copied(hub, v="fresh")

    late.end()

    assert await eventually(lambda: leader.proxy.seen("PATCH")[0].status) == 409
    assert (await hub.get("ConfigMap", "default/a-copy"))["data"] == {"v": "fresh"}


async def test_a_holder_whose_clock_is_an_hour_behind_keeps_the_lease(hub, replica):
    def spec():
        skewed = (datetime.now(UTC) - timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {"holderIdentity": "skewed", "leaseDurationSeconds": 30, "renewTime": skewed}

    await hub.create("Lease", LEASE, spec=spec())
    standby = await replica(QUICK)

    async def renew_while_it_looks():
        await hub.patch("Lease", LEASE, {"spec": spec()})
        return len(standby.proxy.seen("GET .*/leases")) > 5

    await eventually(renew_while_it_looks)
    assert standby.proxy.seen("PUT") == []

    await hub.patch("Lease", LEASE, {"spec": {"leaseDurationSeconds": 1}})
    await eventually(lambda: leads(standby))


async def test_deleting_the_lease_does_not_make_a_second_leader(hub, replica):
    leader, standby = await leader_and_standby(replica, PATIENT)
    hung = leader.proxy.hang(".*/leases")
    await eventually(lambda: hung.hits)

    await hub.delete("Lease", LEASE)
    await eventually(
        lambda: [it.status for it in standby.proxy.seen("GET .*/leases")].count(404) > 2
    )

    assert not leads(standby)
    hung.end()
    await hub.until("Lease", LEASE)
    assert leads(leader)


async def test_an_outage_longer_than_the_lease_ends_in_recovery(hub, replica):
    operator = await replica(QUICK)
    await eventually(lambda: leads(operator))

    with operator.proxy.outage():
        await eventually(lambda: not leads(operator))
        await add_original(hub)
        assert (await operator.fetch("/healthz"))[0] == 200

    await until_copied(hub)


async def test_a_new_term_starts_from_the_objects_alone(hub, lab):
    seen = []

    async def count(ctx):
        ctx.state(Counter)["runs"] += 1
        seen.append(ctx.state(Counter)["runs"])

    await add_original(hub)
    operator = await lab.start(hub, *QUICK, controllers=[copier(reconcile=count)], elect=True)
    await edit_original(hub, v="2")
    await operator.idle()
    assert seen[:2] == [1, 2]

    with operator.proxy.outage():
        await eventually(
            lambda: not leads(operator) and operator.supervisor.runners[0].queue is None
        )
        seen.clear()

    assert (await eventually(lambda: seen))[0] == 1


async def test_a_failure_in_an_earlier_term_shapes_no_message_of_the_next(hub, lab):
    spec = {"placement": {"clusters": [{"name": "local"}]}, "template": {"data": {"k": "v"}}}
    flags = ("--controllers=multicluster-configmap", *QUICK)
    operator = await lab.start(hub, *flags, elect=True)
    refused = operator.proxy.fail("PATCH .*/status", 503, headers={"Retry-After": "300"})
    await hub.create("MultiClusterConfigMap", "default/a", spec=spec)
    await eventually(lambda: refused.hits)

    with operator.proxy.outage():
        await eventually(lambda: not leads(operator))
        refused.end()

    wrapper = await hub.until("MultiClusterConfigMap", "default/a", lambda it: it["status"])
    assert wrapper["status"]["clusters"][0]["message"] == "ConfigMap unchanged"


async def test_the_lease_and_the_endpoints_survive_a_starved_pool(hub, replica):
    operator = await replica(PATIENT, "--workers=100")
    stalled = operator.proxy.hang("POST .*/configmaps")
    for number in range(80):
        await hub.ensure_namespace(f"n{number % 8}")
        await add_original(hub, f"a{number}", f"n{number % 8}")
    await eventually(lambda: stalled.hits == 64)
    operator.proxy.requests.clear()

    await eventually(
        lambda: [it.status for it in operator.proxy.seen("PUT .*/leases")].count(200) > 2
    )

    assert (await operator.fetch("/healthz"))[0] == (await operator.fetch("/readyz"))[0] == 200
    assert stalled.hits == 64
    stalled.end()
    await until_copied(hub, "a79", "n7")


async def test_a_standby_that_is_not_ready_leaves_a_free_lease_to_one_that_is(hub, lab, replica):
    leader = await replica(PATIENT)
    await eventually(lambda: leads(leader))
    proxy = await lab.proxy(hub)
    stuck = proxy.hang("LIST")
    cold = await lab.start(
        hub, *PATIENT, controllers=[copier()], proxy=proxy, elect=True, wait=False
    )
    await eventually(lambda: any(it.status for it in proxy.seen(".*/leases")))

    await leader.stop()
    attempts = len(proxy.seen(".*/leases"))
    await eventually(lambda: len(proxy.seen(".*/leases")) > attempts + 2)

    assert not leads(cold)
    stuck.end()
    await eventually(lambda: leads(cold))


async def test_a_restored_lease_that_was_free_does_not_make_a_second_leader(hub, replica):
    first = await replica(PATIENT)
    await eventually(lambda: leads(first))
    await first.stop()
    released = (await hub.get("Lease", LEASE))["spec"]
    leader, standby = await leader_and_standby(replica, PATIENT)
    hung = leader.proxy.hang(".*/leases")
    await eventually(lambda: hung.hits)

    await hub.patch("Lease", LEASE, {"spec": released})
    looks = len(standby.proxy.seen("GET .*/leases"))
    await eventually(lambda: len(standby.proxy.seen("GET .*/leases")) > looks + 2)

    assert not leads(standby)
    hung.end()
    await hub.until("Lease", LEASE, lambda it: it["spec"]["holderIdentity"])
    assert leads(leader)


async def test_a_replica_that_was_away_acts_only_on_what_is_true_now(hub, lab):
    for cluster in ("c1", "c2", "c3"):
        await fleet.add_cluster(hub, cluster)
    await placements.define_addon(hub, "logs", "default/all")
    await placements.add_placement(hub, "default/all", ["c1", "c2"])
    flags = ("--controllers=addon-install", "--uninstall-delay=0.01")
    away = await lab.start(hub, *flags, *QUICK, elect=True)
    unrenewed = away.proxy.fail(".*/leases", 503)
    await eventually(lambda: not leads(away))
    away.proxy.requests.clear()

    # Its events lie unread, and those of the add-ons arrive first.
    with away.proxy.delaying_watches("WATCH .*/placementdecisions"):
        await placements.decide(hub, "default/all", ["c3"])
        other = await lab.start(hub, *flags)
        await placements.until_installed(hub, "logs", ["c3"])
        await other.stop()
        unrenewed.end()
        await eventually(lambda: leads(away))
        renewals = len(away.proxy.seen("PUT .*/leases"))
        await eventually(lambda: len(away.proxy.seen("PUT .*/leases")) > renewals + 15)
    await away.idle()

    assert away.proxy.writes() == away.proxy.seen("LIST") == []
    await placements.decide(hub, "default/all", ["c1", "c3"])
    await placements.until_installed(hub, "logs", ["c1", "c3"])


async def test_a_new_leader_whose_watch_has_expired_lists_before_it_works(hub, replica):
    await add_original(hub)
    leader, standby = await leader_and_standby(replica, PATIENT)
    await until_copied(hub)
    await eventually(standby.caught_up)

    with standby.proxy.delaying_watches():
        await edit_original(hub, v="2")
        await until_copied(hub, v="2")
        standby.proxy.fail("WATCH", 410, times=2)
        await leader.stop()
        await standby.idle()

    assert standby.proxy.writes() == []
