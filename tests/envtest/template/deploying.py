"""Play the parts of the rollout, the registration and the work agent around `addon-template`."""

from ocm_async.apis.spec_hash import spec_hash
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.fleet import add_cluster
from tests.unit.template.samples import GROUP, template_spec, work_status

MCA, CMA, WORK = "ManagedClusterAddOn", "ClusterManagementAddOn", "ManifestWork"
ADDON, DEPLOY, HOOKS = "east/hello", "east/addon-hello-deploy-0", "east/addon-hello-pre-delete"
SINCE = "2026-01-01T00:00:00Z"


def start(lab, hub, *flags, **options):
    return lab.start(
        hub, "--controllers=addon-template", "--uninstall-delay=0.01", *flags, **options
    )


async def define(hub, *manifests, name="hello", annotations=None, **spec):
    """A template, and an add-on of the same name that has it as its default."""
    await hub.create("AddOnTemplate", name, spec=template_spec(*manifests, **spec))
    kind = {"group": GROUP, "resource": "addontemplates"}
    definition = {"defaultConfigs": [kind | {"name": name}]}
    if (await hub.resource(CMA)).version == "v1alpha1":
        definition = {"supportedConfigs": [kind | {"defaultConfig": {"name": name}}]}
    await hub.create(CMA, name, spec=definition, annotations=annotations or {})


async def edit_template(hub, *manifests, name="hello"):
    await hub.patch("AddOnTemplate", name, {"spec": template_spec(*manifests)})


async def install(hub, ref=ADDON, **admission):
    cluster = ref.partition("/")[0]
    if not await hub.get("ManagedCluster", cluster):
        await add_cluster(hub, cluster)
    await hub.create(MCA, ref, spec={})
    return await admit(hub, ref, **admission)


async def admit(hub, ref=ADDON, template=None, config=None, configured="True"):
    """Give it the configs as they are now."""
    bodies = [await hub.get("AddOnTemplate", template or ref.partition("/")[2])]
    bodies += [await hub.get("AddOnDeploymentConfig", config)] if config else []
    references = []
    for body in bodies:
        place = {key: it for key, it in body["metadata"].items() if key in ("namespace", "name")}
        desired = place | {"specHash": spec_hash(body)}
        kind = {"group": GROUP, "resource": f"{body['kind'].lower()}s"}
        references.append(kind | place | {"desiredConfig": desired})
    ours = {"Configured": configured, "RegistrationApplied": "True"}
    stored = (await hub.get(MCA, ref)).get("status", {}).get("conditions", [])
    conditions = [it for it in stored if it["type"] not in ours]
    conditions += [stated(name, status) for name, status in ours.items()]
    return await hub.patch_status(
        MCA, ref, {"configReferences": references, "conditions": conditions}
    )


def stated(name, status):
    words = {"reason": "Stated", "message": "by the test", "lastTransitionTime": SINCE}
    return {"type": name, "status": status, **words}


async def report(hub, ref=DEPLOY, **status):
    generation = (await hub.until(WORK, ref))["metadata"]["generation"]
    await hub.patch_status(WORK, ref, work_status(generation, **status))


async def until_reason(hub, condition_type, reason, ref=ADDON):
    addon = await hub.until(MCA, ref, lambda it: condition(it, condition_type)["reason"] == reason)
    return condition(addon, condition_type)


def manifests(work):
    return work["spec"]["workload"]["manifests"]


def names(work):
    return [each["metadata"]["name"] for each in manifests(work)]


async def writes_after(operator, change):
    """The operator's writes that follow from `change`, each as a verb and the end of its path."""
    await operator.idle()
    before = len(operator.proxy.writes())
    await change
    await operator.idle()
    return [f"{it.verb} {it.path.rpartition('/')[2]}" for it in operator.proxy.writes()[before:]]
