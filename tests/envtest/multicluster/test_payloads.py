"""A payload is in memory only where it is placed, and is never taken for an empty one."""

import pytest

from ocm_async.apis.delivery import Delivery
from ocm_async.apis.multicluster import Wrapper
from tests.envtest.harness.command import ocm_async
from tests.envtest.multicluster.wrappers import (
    MCS,
    ONLY,
    REF,
    SECRETS,
    move,
    place,
    until_event,
    until_state,
)


def informers(operator):
    clusters = operator.supervisor.metrics.caches.clusters
    return [informer for cluster in clusters for informer in cluster.informers()]


def held_payloads(operator):
    return [
        each.name
        for informer in informers(operator)
        for each in informer.store.entries()
        if isinstance(each, Wrapper) and each.template
    ]


async def test_a_payload_comes_and_goes_with_its_placement(hub, second, admin_operator, east):
    await place(hub, "west", ref="shop/listed")
    await east.start()
    await place(hub, "west")

    async def held():
        for each in (admin_operator, east.operator):
            await each.idle()
        return held_payloads(admin_operator), held_payloads(east.operator)

    assert await held() == ([], [])
    assert not any("template" in str(it.overlay.additions) for it in informers(admin_operator))

    await move(hub, "local", "east")
    await until_state(hub, "Succeeded")
    assert await held() == (["settings"], ["settings"])
    cached = [
        it.template
        for each in informers(admin_operator)
        for it in each.store.entries()
        if isinstance(it, Delivery)
    ]
    assert cached == [{"data": {"k": None}}]
    for each in (admin_operator, east.operator):
        written = [it.body["data"] for it in each.proxy.writes() if "/configmaps" in it.path]
        assert written == [{"k": "v1"}]

    await move(hub, "west")
    await second.until_gone("MultiClusterConfigMap", REF)
    await hub.until_gone("ConfigMap", REF)
    assert await held() == ([], [])


async def test_a_local_wrapper_that_becomes_a_copy_keeps_none_of_its_payload(hub, second, east):
    await place(
        second,
        "west",
        template={"data": {"stale": "1"}},
        annotations={"ocm-async.io/adopt": "true"},
    )
    await east.start()

    await place(hub, "east")

    await until_state(hub, "Succeeded")
    written = [it.body["data"] for it in east.operator.proxy.writes() if "/configmaps" in it.path]
    assert written == [{"k": "v1"}]


async def test_plan_shows_the_payload_of_a_wrapper_that_is_new_here(hub):
    await place(hub, "local", template={"data": {"currency": "EUR"}})

    done = await ocm_async("plan", ONLY, f"--kubeconfig={hub.plane.kubeconfig}", "--output=json")

    assert "EUR" in done.out, done


@pytest.mark.parametrize("reconciler", [SECRETS])
async def test_a_payload_that_is_not_held_is_still_struck_out_of_errors(hub, admin_operator, logs):
    admin_operator.proxy.fail("PATCH .*/status", 500, message="denied: correct-horse")

    await place(hub, "west", kind=MCS, template={"stringData": {"password": "correct-horse"}})

    event = await until_event(hub, "ReconcileFailed")
    assert "denied: (hidden)" in event["message"]
    assert "correct-horse" not in str(logs)
