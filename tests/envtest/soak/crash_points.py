"""End the leader after its Nth write, and let a standby take over. The end must be the same."""

import re
from itertools import chain

from aiohttp import web

from ocm_async.sandbox import fleet, placements, rollouts
from ocm_async.sandbox.rollouts import CMA, config, placed, progression
from ocm_async.sandbox.waiting import eventually
from ocm_async.sandbox.work_agent import work_agent
from tests.envtest.harness import etcd
from tests.envtest.harness.operator import Lab
from tests.envtest.rollout.test_templates import images
from tests.envtest.rollout.world import MCA, PLACEMENT, World

CLUSTERS = ["c1", "c2", "c3"]
FLAGS = ("--controllers=addon-manager", "--uninstall-delay=0.1", "--retry-period=0.3")
PATIENT = ("--lease-duration=600", "--renew-deadline=500")  # so that load ends no term
LEASE = "open-cluster-management/ocm-async"
SAFE = {"ocm-async.io/rollout-gate": "healthy", "ocm-async.io/on-rollout-failure": "rollback"}


async def staged_rollout(hub):
    await _want(hub, "v2")
    await _until(hub, "Completed", "logs:2")


async def rollback(hub):
    await _want(hub, "bad")
    await hub.until(MCA, "c1/logs", lambda it: "old replica" in str(it["status"]["conditions"]))
    assert await images(hub) == ["logs:crash", "logs:1", "logs:1"]
    await World(hub, None).age("c1")
    await _until(hub, "RolledBack", "logs:1")


async def held_uninstall(hub):
    async def code():
        carriers = [*await hub.all(MCA), *await hub.all(CMA)]
        return re.findall(
            r'"code":"(\w+)"', str([it["metadata"].get("annotations") for it in carriers])
        )

    await placements.decide(hub, PLACEMENT, [])
    approval = (await eventually(code, "a hold"))[0]
    assert await placements.clusters_with(hub, "logs") == CLUSTERS
    await hub.annotate(CMA, "logs", {"ocm-async.io/approve-uninstall": approval})
    await placements.until_installed(hub, "logs", [])


SCENARIOS = {it.__name__: it for it in (staged_rollout, rollback, held_uninstall)}


async def end_state(hub, lab, scenario, last_write=None, expected=None):
    """Returns what the hub holds in the end, and whether the leader got as far as that write.

    It waits for the `expected` state, since some writes follow a timer.
    """
    async with work_agent(hub):
        leader, standby = await _install(hub, lab)
        ending = _Ending(hub, leader, last_write)
        await SCENARIOS[scenario](hub)
        ending.cancel()
        survivor = standby if ending.happened else leader

        async def as_expected():
            await survivor.idle()
            states.append(await _state(hub))
            return expected in (None, states[-1])

        states = []
        await eventually(as_expected, lambda: f"{expected}, and not {states[-1]}")
        return states[-1], ending.happened


class _Ending:
    """From that write on, nothing gets through. So the Lease runs out, as after SIGKILL."""

    def __init__(self, hub, leader, last_write):
        self.happened = False
        self._hub, self._proxy, self._last_write = hub, leader.proxy, last_write
        self._proxy.requests.clear()
        self._fault = self._proxy.inject("", self._on_request)

    def cancel(self):
        if not self.happened:
            self._fault.end()

    async def _on_request(self, request, seen):
        if self.happened:
            return web.Response(status=503)
        self.happened = len(self._proxy.writes()) == self._last_write
        if self.happened:
            await self._hub.patch("Lease", LEASE, {"spec": {"leaseDurationSeconds": 1}})
        return None


async def _install(hub, lab):
    for cluster in CLUSTERS:
        await fleet.add_cluster(hub, cluster)
    await rollouts.add_hub_role(hub, "logs")
    for name, tag in (("v1", "1"), ("v2", "2"), ("bad", "crash")):
        await hub.create(
            "AddOnTemplate", name, spec=rollouts.template("logs", f"logs:{tag}", "logs")
        )
    await rollouts.schedule(hub, PLACEMENT, {"": CLUSTERS})
    await _want(hub, "v1")
    leader = await lab.start(hub, *FLAGS, *PATIENT, elect=True)
    standby = await lab.start(hub, *FLAGS, *PATIENT, elect=True, wait=False)
    await _until(hub, "Completed", "logs:1")
    await eventually(lambda: all(it.synced.is_set() for it in standby.supervisor.runners))
    await leader.idle()
    return leader, standby


async def _want(hub, template):
    placement = placed(
        PLACEMENT, config("addontemplates", template), kind="Progressive", maxConcurrency=1
    )
    await rollouts.define(hub, "logs", [config("addontemplates")], placement, annotations=SAFE)


async def _until(hub, reason, image):
    async def reached():
        ran = await images(hub) == [image] * len(CLUSTERS)
        return ran and progression(await hub.get(CMA, "logs"))["reason"] == reason

    await eventually(reached, f"the rollout to be {reason} on {image}")


async def _state(hub):
    """Without what differs between any two runs: times, UIDs, versions and codes."""

    def conditions(holder):
        return sorted(
            (it["type"], it["status"], it["reason"]) for it in holder.get("conditions", ())
        )

    def named(body):
        return f"{body['metadata']['namespace']}/{body['metadata']['name']}"

    [entry] = (await hub.get(CMA, "logs"))["status"]["installProgressions"]
    clusters = [it for cluster in CLUSTERS for it in await hub.all("RoleBinding", cluster)]
    return {
        "placement": (conditions(entry), entry["configReferences"]),
        "addons": {
            named(it): (conditions(it["status"]), it["status"]["configReferences"])
            for it in await hub.all(MCA)
        },
        "works": {named(it): it["spec"] for it in await hub.all("ManifestWork")},
        "bindings": {named(it): (it["roleRef"], it.get("subjects")) for it in clusters},
    }


async def check(hub, scenario, folder, points):
    """Run it undisturbed, and then for each point that the leader reaches. Returns their number."""
    baseline, expected = await etcd.keys(hub.plane), None
    for reached, point in enumerate(chain([None], points)):
        lab = Lab(folder)
        async with lab.stack:
            lab.stack.push_async_callback(etcd.reset, lab.know(hub).plane, baseline)
            expected, ended = await end_state(hub, lab, scenario, point, expected)
        if point and not ended:
            return reached - 1
    return reached
