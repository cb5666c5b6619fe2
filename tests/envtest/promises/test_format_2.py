"""Objects as release 0.2.0 stored them: format version 2. Never change the files in format_2/."""

import itertools

import pytest

from ocm_async.sandbox import placements, rollouts
from ocm_async.sandbox.rollouts import CMA, config, placed, progression
from ocm_async.sandbox.waiting import eventually
from ocm_async.sandbox.work_agent import work_agent
from tests.envtest.harness.command import ocm_async
from tests.envtest.multicluster.wrappers import (
    MCS,
    SECRETS,
    admit,
    delivery_ref,
    start_admin,
    uid,
    until_state,
)
from tests.envtest.promises.stored import load
from tests.envtest.rollout.test_templates import images, until_reason

MANAGER = "--controllers=addon-manager"
APPROVAL, RETRY = "ocm-async.io/approve-uninstall", "ocm-async.io/retry-rollout"


async def status(hub):
    done = await ocm_async("status", "logs", "-o", "json", f"--kubeconfig={hub.plane.kubeconfig}")
    return done.json()["addons"][0]


async def test_a_rollback_stands_until_its_retry_code_is_given(hub, lab):
    await load(hub, "format_2/rolled_back.yaml")

    operator = await lab.start(hub, MANAGER)

    assert [it for it in operator.proxy.writes() if "/namespaces/" in it.path] == []
    found = await status(hub)
    assert (found["state"], found["counts"]["rolledBack"]) == ("rolled-back", 2)
    await hub.annotate(CMA, "logs", {RETRY: "72aaac858c-000000"})
    await operator.idle()
    assert await images(hub) == ["logs:1", "logs:1"]

    await hub.annotate(CMA, "logs", {RETRY: "72aaac858c-dd657f"})
    await hub.until("ManifestWork", "c1/addon-logs-deploy-0", lambda it: "logs:crash" in str(it))
    assert await images(hub) == ["logs:crash", "logs:1"]


async def test_a_half_done_rollout_keeps_its_gated_works_and_goes_on_in_order(hub, lab):
    await load(hub, "format_2/half_done.yaml")

    operator = await lab.start(hub, MANAGER)

    assert [it for it in operator.proxy.writes() if "/namespaces/" in it.path] == []
    counts = (await status(hub))["counts"]
    assert [counts[it] for it in ("upToDate", "inProgress", "waiting")] == [1, 1, 1]
    async with work_agent(hub):
        await until_reason(hub, "Completed")
    assert await images(hub) == ["logs:2"] * 3
    assert [it.path.split("/")[5] for it in operator.proxy.seen("PATCH .*/manifestworks")] == ["c3"]


async def test_the_known_good_version_is_still_the_way_back(hub, lab):
    await load(hub, "format_2/half_done.yaml")
    bad = config("addontemplates", "v3")
    placement = placed("default/all", bad, kind="Progressive", maxConcurrency=1)
    placement["rolloutStrategy"]["progressive"]["progressDeadline"] = "1s"
    await rollouts.define(hub, "logs", [config("addontemplates")], placement)

    async with work_agent(hub):
        await lab.start(hub, MANAGER)
        await hub.until(CMA, "logs", lambda it: progression(it)["reason"] == "RolledBack")

    assert await images(hub) == ["logs:1"] * 3


async def test_the_ledger_still_holds_and_each_code_approves_its_batch(hub, lab):
    await load(hub, "format_2/held_uninstall.yaml")

    operator = await lab.start(hub, "--controllers=addon-install", "--uninstall-delay=0.01")

    await eventually(lambda: operator.metric("ocm_async_held_uninstalls") == 2)
    assert (await status(hub))["held"] == ["c2", "c4"]
    assert operator.proxy.seen("DELETE") == []
    await hub.annotate(CMA, "logs", {APPROVAL: "7f9416381a"})
    await placements.until_installed(hub, "logs", ["c0", "c1", "c2", "c3"])
    await hub.annotate(CMA, "logs", {APPROVAL: "d82bff59e7"})
    await placements.until_installed(hub, "logs", ["c0", "c1", "c3"])


@pytest.mark.parametrize(
    "order", [*itertools.permutations(["admin", "join", "agent"])], ids="-".join
)
async def test_an_upgrade_in_any_order_keeps_every_copy_and_a_held_removal(hub, second, lab, order):
    await load(hub, "format_2/held_removal_admin.yaml")
    await load(second, "format_2/held_removal_east.yaml")
    secrets, copies = await second.all("Secret", "shop"), await second.all(MCS)
    kubeconfig = lab.kubeconfig(await lab.proxy(hub), "the-earlier-account")

    for step in order:
        if step == "admin":
            await start_admin(lab, hub, reconciler=SECRETS)
        elif step == "join":
            token = await admit(hub, "east", "shop")
            kubeconfig.write_text(hub.plane.kubeconfig_text(token))
        else:
            flags = ("--cluster-name=east", "--sync-namespaces=shop")
            controllers = f"--controllers={SECRETS},{SECRETS}-agent"
            agent = await lab.start(second, controllers, *flags, f"--admin-kubeconfig={kubeconfig}")

    await hub.until("Delivery", delivery_ref("east", MCS, "shop/n0"), lambda it: it["status"])
    await eventually(lambda: agent.metric("ocm_async_copies_without_delivery") == 2)
    await until_state(hub, "Succeeded", MCS, "shop/n0", east="Succeeded")
    assert await second.all("Secret", "shop") == secrets
    assert list(map(uid, await second.all(MCS))) == list(map(uid, copies))
    assert agent.proxy.seen("DELETE") == []

    await second.delete(MCS, "shop/n1")
    await second.until_gone("Secret", "shop/n1")
