"""What cannot be deployed fails its own add-on, and says why."""

from ocm_async.kube.errors import Refused
from ocm_async.sandbox.admin import condition
from tests.envtest.addon.helpers import until_events
from tests.envtest.template.deploying import (
    ADDON,
    CMA,
    DEPLOY,
    MCA,
    WORK,
    admit,
    define,
    install,
    manifests,
    report,
    start,
    until_reason,
    writes_after,
)
from tests.unit.template.samples import (
    GROUP,
    config_map,
    manifest,
    template_spec,
    variables,
    workload,
)


async def test_bad_input_fails_one_addon_and_leaves_its_work(hub, lab, logs):
    secret = manifest("Secret", "login", stringData={"password": "{{PASSWORD}}"})
    await define(hub, secret)
    await define(hub, workload(replicas="2"), name="broken")
    await hub.ensure_namespace("east")
    await hub.create("AddOnDeploymentConfig", "east/tuning", spec=variables(PASSWORD="first"))
    await install(hub, "east/broken")
    await install(hub, config="east/tuning")
    operator = await start(lab, hub)
    failed = await until_reason(hub, "ManifestApplied", "ManifestWorkApplyFailed", "east/broken")
    assert "Deployment agents/agent: spec.replicas has the wrong type" in failed["message"]
    work = await hub.get(WORK, DEPLOY)

    async def set_password(value):
        await hub.patch("AddOnDeploymentConfig", "east/tuning", {"spec": variables(PASSWORD=value)})
        await admit(hub, config="east/tuning")

    assert await writes_after(operator, set_password('swordfish"')) == ["PATCH status"]
    failed = await until_reason(hub, "ManifestApplied", "ManifestWorkApplyFailed")
    assert "the variable PASSWORD" in failed["message"]
    assert await hub.get(WORK, DEPLOY) == work
    await until_events(hub, "ReconcileFailed")
    assert "swordfish" not in f"{failed} {logs} {await hub.all('Event')}"

    await hub.delete("AddOnDeploymentConfig", "east/tuning")
    await operator.idle()
    failed = condition(await hub.get(MCA, ADDON), "ManifestApplied")
    assert failed["message"].endswith("AddOnDeploymentConfig east/tuning does not exist")

    await hub.create("AddOnDeploymentConfig", "east/tuning", spec={})
    await set_password(r"sword\"fish")
    await hub.until(MCA, ADDON, lambda it: not condition(it, "ManifestApplied"))
    assert manifests(await hub.get(WORK, DEPLOY))[0]["stringData"] == {"password": 'sword"fish'}


async def test_a_refused_work_is_reported_without_its_secrets(hub, lab, logs, monkeypatch):
    monkeypatch.setattr(Refused, "retry_after", 0.05)
    await define(hub, manifest("Secret", "login", data={"password": "c3dvcmRmaXNo"}))
    await install(hub)
    proxy = await lab.proxy(hub)
    fault = proxy.fail("POST .*/manifestworks", 403, message="denied: c3dvcmRmaXNo or swordfish")
    await start(lab, hub, proxy=proxy, wait=False)

    failed = await until_reason(hub, "ManifestApplied", "ManifestWorkApplyFailed")
    assert failed["message"] == "failed to apply manifestWork: denied: (hidden) or (hidden)"
    assert "swordfish" not in str(logs)
    fault.end()
    await report(hub)
    await until_reason(hub, "ManifestApplied", "AddonManifestApplied")


async def test_a_template_addon_cannot_claim_a_manager_of_its_own(any_hub, lab):
    annotations = {f"{GROUP}/lifecycle": "self"}
    await define(any_hub, config_map(), annotations=annotations)
    await any_hub.create(CMA, "coded", spec={}, annotations=annotations)
    await start(lab, any_hub)
    for name, lifecycle in (("hello", ""), ("coded", "self")):
        stored = (await any_hub.get(CMA, name))["metadata"]["annotations"]
        assert stored == {f"{GROUP}/lifecycle": lifecycle}


async def test_a_template_of_another_addon_is_not_deployed(hub, lab):
    await define(hub, workload())
    await hub.create("AddOnTemplate", "other", spec=template_spec(workload(), addonName="other"))
    await start(lab, hub)

    await install(hub, template="other")

    failed = await until_reason(hub, "ManifestApplied", "ManifestWorkApplyFailed")
    assert "is not for this add-on" in failed["message"]
    assert await hub.all(WORK) == []
