"""The work agent deletes what a work drops. These tests play the agent, and check the order."""

from ocm_async.reports.snapshot import reach_hub
from ocm_async.reports.takeover import inspect_takeover
from ocm_async.runtime.settings import ClusterSettings
from ocm_async.sandbox import rollouts, work_agent
from tests.envtest.addon.helpers import until_events
from tests.envtest.registration.world import ACCOUNT
from tests.envtest.template.deploying import (
    DEPLOY,
    MCA,
    WORK,
    admit,
    define,
    edit_template,
    install,
    manifests,
    names,
    start,
)
from tests.unit.template.samples import GROUP, config_map, manifest, template_spec, workload

SHARED = "open-cluster-management-agent-addon"
CONFIG = "east/tuning"
NAMESPACE = manifest("Namespace", "agents", namespace="")
CLAIM = manifest("PersistentVolumeClaim", "data")
ORPHAN = {f"{GROUP}/deletion-orphan": ""}


def rules(work):
    option = work["spec"].get("deleteOption", {})
    listed = option.get("selectivelyOrphans", {}).get("orphaningRules", ())
    return {(it["resource"], it.get("namespace", ""), it["name"]) for it in listed}


async def applied(hub, operator, ref=DEPLOY, failing=()):
    """Have the agent apply the work, and return what the operator then makes of it."""
    await operator.idle()
    await work_agent.report(hub, await hub.get(WORK, ref), failing)
    await operator.idle()
    return await hub.get(WORK, ref)


async def add_config(hub, namespace=SHARED):
    await hub.ensure_namespace("east")
    await hub.create("AddOnDeploymentConfig", CONFIG, spec={"agentInstallNamespace": namespace})


async def test_a_config_moves_the_agent_only_once_its_old_namespace_is_orphaned(hub, lab):
    await define(hub, NAMESPACE, CLAIM, workload())
    await install(hub)
    operator = await start(lab, hub)
    before = await applied(hub, operator)
    assert rules(before) == set()

    await add_config(hub)
    await admit(hub, config=CONFIG)
    await operator.idle()
    await operator.stop()
    operator = await start(lab, hub)

    guarded = await hub.get(WORK, DEPLOY)
    assert manifests(guarded) == manifests(before)
    assert guarded["metadata"]["annotations"] == before["metadata"]["annotations"]
    assert rules(guarded) >= {
        ("namespaces", "", "agents"),
        ("persistentvolumeclaims", "agents", "data"),
    }
    moved = await applied(hub, operator)
    assert set(names(moved)) == {SHARED, "data", "agent"}
    assert rules(moved) == {("namespaces", "", SHARED)}


async def test_a_namespace_that_was_not_applied_with_its_rule_stays_in_the_work(hub, lab):
    await define(hub, NAMESPACE, workload())
    await install(hub)
    operator = await start(lab, hub)
    await edit_template(hub, workload())
    await admit(hub)
    await operator.idle()

    assert "agents" in names(await applied(hub, operator, failing=["Namespace"]))
    assert names(await applied(hub, operator, failing=["Deployment"])) == ["agent"]


async def test_inherited_works_get_the_rules_at_once_and_check_passes(hub, lab):
    await define(hub, NAMESPACE, workload())
    await add_config(hub)
    refs = [f"{cluster}/addon-hello-deploy-0" for cluster in ("east", "west")]
    for cluster in ("east", "west"):
        await install(hub, f"{cluster}/hello", config=CONFIG)
        own = rollouts.config("addondeploymentconfigs", CONFIG)
        await hub.patch(MCA, f"{cluster}/hello", {"spec": {"configs": [own]}})
    await (await start(lab, hub)).stop()
    inherited = [await hub.patch(WORK, ref, {"spec": {"deleteOption": None}}) for ref in refs]
    await admit(hub, "west/hello", config=CONFIG, configured="False")  # it waits for a rollout

    async with reach_hub(ClusterSettings(kubeconfig=str(hub.plane.kubeconfig))) as server:
        report = await inspect_takeover(server, ACCOUNT)
    operator = await start(lab, hub)

    [(concern, clusters)] = report.concerns.items()
    assert (report.failed, clusters) == (False, {"east", "west"})
    assert "no pod restarts" in concern.fix
    assert [list(it.body["spec"]) for it in operator.proxy.seen("PATCH .*/manifestworks")] == [
        ["deleteOption"]
    ] * 2
    for ref, before in zip(refs, inherited, strict=True):
        after = await hub.get(WORK, ref)
        assert (rules(after), manifests(after)) == ({("namespaces", "", SHARED)}, manifests(before))


async def test_deletion_orphan_protects_a_kind_whatever_its_plural(hub, lab):
    gateway = manifest("Gateway", "edge", "example.com/v1", annotations=ORPHAN)
    odd = manifest("Policy", "strict", "example.com/v1", annotations=ORPHAN)
    await define(hub, gateway, odd)
    await install(hub)
    operator = await start(lab, hub)
    assert ("gateways", "agents", "edge") in rules(await hub.get(WORK, DEPLOY))

    # This agent's cluster calls them `policys`.
    assert ("policys", "agents", "strict") in rules(await applied(hub, operator))


async def test_the_templates_delete_option_is_passed_on_but_for_its_ttl(hub, lab):
    async def set_option(**option):
        spec = template_spec(config_map())
        spec["agentSpec"]["deleteOption"] = option
        await hub.patch("AddOnTemplate", "hello", {"spec": spec})
        await admit(hub)
        await operator.idle()
        return await hub.get(WORK, DEPLOY)

    await define(hub, config_map())
    await install(hub)
    operator = await start(lab, hub)
    rule = {
        "group": "",
        "resource": "configmaps",
        "namespace": "agents",
        "name": "{{CLUSTER_NAME}}",
    }

    listed = {"orphaningRules": [rule]}
    work = await set_option(propagationPolicy="SelectivelyOrphan", selectivelyOrphans=listed)
    assert rules(work) == {("configmaps", "agents", "east")}

    work = await set_option(propagationPolicy="Orphan", ttlSecondsAfterFinished=60)
    given = {field: value for field, value in work["spec"]["deleteOption"].items() if value}
    assert given == {"propagationPolicy": "Orphan"}
    [warning] = await until_events(hub, "TemplatePitfall")
    assert "ttlSecondsAfterFinished is ignored" in warning["message"]


async def test_a_manifest_leaves_its_work_only_once_the_other_has_applied_it(hub, lab):
    def version(kilobytes):
        spec = {"text": "x" * kilobytes * 1000}
        definitions = [
            manifest("CustomResourceDefinition", name, "apiextensions.k8s.io/v1", "", spec=spec)
            for name in "ab"
        ]
        return [*definitions, NAMESPACE, CLAIM, workload()]

    await define(hub, *version(150))
    await install(hub)
    operator = await start(lab, hub)
    before = await applied(hub, operator)

    await edit_template(hub, *version(300))
    await admit(hub)
    await operator.idle()

    other = "east/addon-hello-deploy-1"
    assert (names(await hub.get(WORK, other)), await hub.get(WORK, DEPLOY)) == (["b"], before)
    await applied(hub, operator, other, failing=["CustomResourceDefinition"])
    assert await hub.get(WORK, DEPLOY) == before
    await applied(hub, operator, other)
    assert set(names(await hub.get(WORK, DEPLOY))) == {"a", "agents", "data", "agent"}
