"""The benchmarks compare like with like, and count what they claim to count."""

from benchmarks import addons
from benchmarks.hub import addon_refs, besides_lists_and_watches, for_each, requests_served
from benchmarks.limit import bare_loop
from benchmarks.rehearsal import recast, rehearse
from benchmarks.tokens import ready_addons
from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.waiting import eventually
from ocm_async.sandbox.work_agent import work_agent


async def test_the_limit_does_all_of_our_work_in_four_requests_an_addon(second, lab):
    refs = addon_refs(1)
    await fleet.add_cluster(second, refs[0].partition("/")[0])
    await for_each(refs, lambda ref: fleet.add_addon(second, ref))
    before = await requests_served(second)

    async with ready_addons(second) as ready, bare_loop(second) as loop:
        await for_each(refs, loop.give_tokens)
        await ready.until_count(len(refs))

    async def counted():  # the server counts a request after it has replied
        served = await requests_served(second) - before
        return served["POST"] >= 3 * len(refs) and served["PATCH"] >= len(refs) and served

    assert besides_lists_and_watches(await eventually(counted)) == 4 * len(refs)
    operator = await lab.start(second)
    assert operator.metric("controller_runtime_reconcile_total", result="success") >= len(refs)
    assert operator.proxy.writes() == []


async def test_the_limit_stores_what_we_store_for_a_template_addon(second):
    ref = "other/probe"
    await fleet.add_cluster(second, "other")
    await rollouts.add_hub_role(second, addons.ROLE)

    async with work_agent(second), bare_loop(second) as loop:
        scripts = await rehearse(second)
        for script in scripts.values():
            for write in recast([*script.deploy, *script.complete], ref):
                await loop.send(write)

    install, upgrade = ([it.method for it in each.deploy] for each in scripts.values())
    assert install.count("POST") == 3
    assert set(upgrade) == {"PATCH"}
    assert all(script.complete for script in scripts.values())
    assert addons.version_of(await second.get(addons.MCA, ref), "lastAppliedConfig") == "v2"
    work = await second.get(addons.WORK, addons.work_of(ref))
    [pod] = [
        it["spec"]["template"]["spec"]
        for it in work["spec"]["workload"]["manifests"]
        if "spec" in it
    ]
    assert pod["containers"][0]["image"] == "agent:v2"
    assert pod["containers"][0]["args"] == ["--cluster=other"]
    assert len(await second.all("RoleBinding", "other")) == 1
