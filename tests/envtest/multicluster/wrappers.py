"""Write wrappers as a user does, and join clusters as the manual says."""

import base64
from pathlib import Path

from ocm_async.multicluster.members import AGENT, agent_rights, namespace_of
from ocm_async.sandbox import members
from ocm_async.sandbox.binaries import find_binary
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.access import until_allowed
from tests.envtest.harness.command import ocm_async, run

DEPLOY = Path(__file__).parents[3] / "deploy"
CONFIGMAPS, SECRETS = "multicluster-configmap", "multicluster-secret"
FAMILY, ONLY = "--controllers=multicluster", f"--controllers={CONFIGMAPS}"
SOON = "--uninstall-delay=0.01"
MCCM, MCS = "MultiClusterConfigMap", "MultiClusterSecret"
NAMESPACE, REF = "shop", "shop/settings"
FINALIZER = "multiclusterconfigmap.verrazzano.io"
MANAGED = {"verrazzano-managed": "true"}
COPY = {"ocm-async.io/copy": "true"}
LONG_AGO = "2023-01-01T00:00:00Z"


def b64(text):
    return base64.b64encode(text.encode()).decode()


async def try_kubectl(cluster, *words):
    plane, binary = cluster.plane, await find_binary("kubectl")
    return await run(
        binary, f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.folder}", *words
    )


async def kubectl(cluster, *words):
    done = await try_kubectl(cluster, *words)
    assert (done.status, done.err) == (0, "")
    return done.out


def placement(*clusters):
    return {"placement": {"clusters": [{"name": name} for name in clusters]}}


async def place(cluster, *names, kind=MCCM, ref=REF, template=None, **fields):
    template = {"data": {"k": "v1"}} if template is None else template
    await cluster.ensure_namespace(ref.partition("/")[0])
    return await cluster.create(
        kind, ref, spec=placement(*names) | {"template": template}, **fields
    )


async def move(cluster, *names, kind=MCCM, ref=REF):
    await cluster.patch(kind, ref, {"spec": placement(*names)})


async def edit(cluster, kind=MCCM, ref=REF, **template):
    await cluster.patch(kind, ref, {"spec": {"template": template}})


def reports(wrapper, field="state"):
    return {each["name"]: each.get(field) for each in wrapper["status"].get("clusters", ())}


def conditions(wrapper):
    return [(each["type"], each["status"]) for each in wrapper["status"]["conditions"]]


def uid(body):
    return body["metadata"]["uid"]


async def until_state(cluster, state, kind=MCCM, ref=REF, **by_cluster):
    """With `by_cluster`, those must be the only entries."""

    def reached(it):
        return it["status"]["state"] == state and (not by_cluster or reports(it) == by_cluster)

    return await cluster.until(kind, ref, reached)


async def until_message(cluster, name, text, kind=MCCM, ref=REF):
    return await cluster.until(kind, ref, lambda it: text in reports(it, "message")[name])


async def until_value(cluster, value, ref=REF):
    return await cluster.until("ConfigMap", ref, lambda it: it["data"]["k"] == value)


async def until_event(cluster, reason):
    async def found():
        return [it for it in await cluster.all("Event") if it["reason"] == reason]

    return (await eventually(found, f"an Event {reason}"))[0]


async def verrazzano_secret(cluster, name, **values):
    await cluster.ensure_namespace("verrazzano-system")
    data = {key.replace("_", "-"): b64(value) for key, value in values.items()}
    await cluster.create("Secret", f"verrazzano-system/verrazzano-{name}", data=data)


def delivery_ref(cluster, kind=MCCM, ref=REF):
    child = kind.removeprefix("MultiCluster").lower()
    return f"{namespace_of(cluster)}/{child}.{ref.replace('/', '.')}"


async def admit(admin, name, *namespaces):
    """Join a cluster, and return its token once that has its rights."""
    token = await members.join(admin, name, *namespaces)
    namespace = namespace_of(name)
    await until_allowed(admin, f"{namespace}/{AGENT}", agent_rights(namespace)[0])
    return token


async def allow_namespaces(admin, name, namespaces):
    allowed = {"ocm-async.io/allowed-namespaces": namespaces}
    await admin.annotate("Namespace", namespace_of(name), allowed)


async def start_admin(lab, admin, *flags, reconciler=CONFIGMAPS):
    controllers = f"--controllers={reconciler},{reconciler}-delivery"
    flags = flags if any("--uninstall-delay" in it for it in flags) else (SOON, *flags)
    return await lab.start(admin, controllers, "--cluster-name=local", *flags)


async def command(cluster, *words):
    return await ocm_async(*words, f"--kubeconfig={cluster.plane.kubeconfig}")


class Member:
    """A managed cluster. `link` is the proxy through which it reaches the admin cluster."""

    def __init__(self, lab, cluster, name, token, link, reconciler):
        self.cluster, self.name, self.token, self.link = cluster, name, token, link
        # Under one path in every test, so that the lab parses these flags once.
        written = lab.kubeconfig(link, token)
        self.kubeconfig = written.replace(written.parent.with_name(f"{name}-to-admin"))
        self.controllers = (
            f"--controllers={reconciler},{reconciler}-agent" if reconciler else FAMILY
        )
        self.flags = [f"--cluster-name={name}", f"--admin-kubeconfig={self.kubeconfig}"]
        self._lab = lab

    async def start(self, *flags):
        self.operator = await self._lab.start(self.cluster, self.controllers, *self.flags, *flags)
        return self

    def writes(self):
        """To the admin cluster, apart from its sign of life."""
        return [it for it in self.link.writes() if "/leases/" not in it.path]

    async def until_link(self, up, cause=""):
        """All its agents agree, and /readyz names the cause."""
        agents = sum(
            it.controller.name.endswith("-agent") for it in self.operator.supervisor.runners
        )

        async def shown():
            status, text = await self.operator.fetch("/readyz?verbose")
            assert status == 200, "the admin cluster has no say in readiness"
            gauges = self.operator.metric("ocm_async_admin_link_up")
            down = text.count("admin link:")
            return (gauges, down) == ((agents, 0) if up else (0, agents)) and cause in text

        await eventually(shown, f"the admin link to be {'up' if up else 'down'} {cause}")


async def enrol(lab, admin, cluster, name, allowed=NAMESPACE, reconciler=None):
    """It runs one reconciler and its agent, or else the whole family."""
    token = await admit(admin, name, allowed)
    await cluster.ensure_namespace(NAMESPACE)
    await cluster.label("Namespace", NAMESPACE, MANAGED)
    return Member(lab, cluster, name, token, await lab.proxy(admin), reconciler)
