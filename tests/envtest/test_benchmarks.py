"""The benchmarks compare like with like, and count what they claim to count."""

from benchmarks.hub import addon_refs, besides_lists_and_watches, for_each, requests_served
from benchmarks.limit import bare_loop
from benchmarks.tokens import ready_addons
from ocm_async.sandbox import fleet
from ocm_async.sandbox.waiting import eventually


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
