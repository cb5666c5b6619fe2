"""The life of one template add-on, with each field that older releases of OCM lack."""

from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.admin import condition
from tests.envtest.registration.world import add_role, client, own
from tests.unit.template.samples import hook, template_spec, workload

CLUSTERS = ("east", "west")
MCA = "ManagedClusterAddOn"
_IGNORED = {"condition": "OnSpokeChange", "jsonPaths": [".spec.paused"], "jsonPointers": ["/a"]}
_CONFIG = {
    "resourceIdentifier": {"group": "apps", "resource": "deployments"}
    | {"namespace": "agents", "name": "agent"},
    "feedbackScrapeType": "Watch",
    "updateStrategy": {"type": "ServerSideApply", "serverSideApply": {"ignoreFields": [_IGNORED]}},
}


async def release(hub, version):
    """Ask for that version on one cluster after another."""
    name = f"hello-{version}"
    spec = template_spec(
        workload(container={"image": _image(version)}),
        hook(),
        configs=[_CONFIG],
        registration=[client(own("hello-agent"))],
    )
    await hub.create("AddOnTemplate", name, spec=spec)
    configs = [
        rollouts.config("addontemplates", name),
        rollouts.config("addondeploymentconfigs", "default/tuning"),
    ]
    placement = rollouts.placed("default/all", kind="ProgressivePerGroup")
    gate = {"ocm-async.io/rollout-gate": "healthy"}
    await rollouts.define(hub, "hello", configs, placement, annotations=gate)


async def until_released(hub, version):
    for cluster in CLUSTERS:
        await hub.until(
            "ManifestWork", f"{cluster}/addon-hello-deploy-0", lambda it: _image(version) in str(it)
        )
        await hub.until(MCA, f"{cluster}/hello", _is_done)
    await hub.until(
        rollouts.CMA, "hello", lambda it: rollouts.progression(it)["reason"] == "Completed"
    )


async def prepare(hub):
    for cluster in CLUSTERS:
        await fleet.add_cluster(hub, cluster)
    await add_role(hub, "hello-agent")
    await hub.create("AddOnDeploymentConfig", "default/tuning", spec={})
    await rollouts.schedule(hub, "default/all", {cluster: [cluster] for cluster in CLUSTERS})
    await release(hub, 1)


def _image(version):
    return f"example.com/agent:{version}"


def _is_done(addon):
    wanted = {"RegistrationApplied": "True", "Available": "True", "Progressing": "False"}
    return all(condition(addon, name)["status"] == it for name, it in wanted.items())
