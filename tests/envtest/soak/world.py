"""A fleet's wishes, and random edits to them. Each edit is safe to repeat."""

import base64
from contextlib import suppress
from dataclasses import dataclass, field

from ocm_async.kube.errors import AlreadyExists, NotFound
from ocm_async.sandbox import fleet, members, placements

GROUP = "addon.open-cluster-management.io"
HOME = "open-cluster-management"
HUB_NAMESPACE = "open-cluster-management-hub"
AGENT_NAMESPACE = "open-cluster-management-agent"
HERE = "edge"  # the hub's name on the admin cluster
CLUSTERS = [f"c{number}" for number in range(6)]
ADDON_NAMESPACES = [f"agents-{number}" for number in range(3)]
COPIED = {"ConfigMap": "ocm-tls-profile", "Secret": f"{HOME}-image-pull-credentials"}
AGENTS = ["klusterlet-registration-agent", "klusterlet-work-agent"]
HUB_AGENT = f"{HUB_NAMESPACE}/cluster-manager-placement-controller"
SERVING_SECRETS = [f"{it}-webhook-serving-cert" for it in ("registration", "work", "addon")]

# They resemble ours, but no controller has a right to them.
_STRANGERS = [
    ("ServiceAccount", "c0/other-agent", {}),
    ("Role", "c0/other-token-role", {f"{GROUP}/name": "other"}),
    ("ConfigMap", "agents-0/other", {}),
    ("ConfigMap", "c0/ocm-tls-profile", {}),
    ("ConfigMap", "default/other", {"verrazzano-managed": "true"}),
    ("Secret", "default/signer-secret", {}),
]


@dataclass
class Wishes:
    tiers: dict = field(default_factory=dict)  # cluster: its annotation
    drivers: dict = field(default_factory=dict)  # add-on: "token" or "csr"
    placed: list = field(default_factory=list)  # clusters that should have the add-on "policy"
    sources: dict = field(default_factory=dict)  # kind: data
    wrapped: dict = field(default_factory=dict)  # (kind, name): (data, clusters)
    available: dict = field(default_factory=dict)  # Deployment: replicas
    strangers: dict = field(default_factory=dict)  # (kind, ref): resourceVersion


class World:
    def __init__(self, hub, admin):
        self.hub, self.admin, self.wishes = hub, admin, Wishes()

    async def create(self):
        hub = self.hub
        for name in CLUSTERS:
            await fleet.add_cluster(hub, name)
        for name in ADDON_NAMESPACES:
            await hub.create("Namespace", name, labels={f"{GROUP}/namespace": "true"})
        await placements.add_placement(hub, "default/some")
        await placements.define_addon(hub, "policy", "default/some")
        for namespace in (HUB_NAMESPACE, AGENT_NAMESPACE):
            await hub.ensure_namespace(namespace)
        await hub.create("Klusterlet", "klusterlet", spec={"deployOption": {"mode": "Default"}})
        await hub.create("ClusterManager", "cluster-manager", spec={})
        for ref in [*(f"{AGENT_NAMESPACE}/{name}" for name in AGENTS), HUB_AGENT]:
            pod = {"containers": [{"name": "agent", "image": "agent"}]}
            template = {"metadata": {"labels": {"app": "agent"}}, "spec": pod}
            spec = {"selector": {"matchLabels": {"app": "agent"}}, "template": template}
            await hub.create("Deployment", ref, spec=spec)
            self.wishes.available[ref] = 0
        for kind, ref, labels in _STRANGERS:
            made = await hub.create(kind, ref, labels=labels)
            self.wishes.strangers[kind, ref] = made["metadata"]["resourceVersion"]

    async def start_admin(self, lab):
        await members.join(self.admin, HERE, "default")
        flags = ("--no-uninstall-brake", "--uninstall-delay=0.01", "--fight-threshold=0")
        await lab.start(self.admin, "--controllers=multicluster", *flags)

    def choose_edit(self, dice):
        """Returns an async function, so that the same edit can be tried again."""
        edits = (self._tier, self._driver, self._placement, self._source, self._wrapper)
        return dice.choice([*edits, self._pods, self._damage, self._damage])(dice)

    async def set_addon(self, ref, driver):
        self.wishes.drivers[ref] = driver
        if driver is None:
            await _delete(self.hub, "ManagedClusterAddOn", ref)
        else:
            with suppress(AlreadyExists):
                await fleet.add_addon(self.hub, ref, driver=None)
            await fleet.set_driver(self.hub, ref, driver)

    def _tier(self, dice):
        cluster, tier = dice.choice(CLUSTERS), dice.choice(["gold", "silver", None])
        self.wishes.tiers[cluster] = tier
        return lambda: self.hub.annotate("ManagedCluster", cluster, {f"{GROUP}/tier": tier})

    def _driver(self, dice):
        ref = f"{dice.choice(CLUSTERS)}/{dice.choice(['logs', 'metrics'])}"
        driver = dice.choice(["token", "token", "csr", None])
        return lambda: self.set_addon(ref, driver)

    def _placement(self, dice):
        self.wishes.placed = sorted(dice.sample(CLUSTERS, dice.randrange(len(CLUSTERS))))
        return lambda: placements.decide(self.hub, "default/some", self.wishes.placed)

    def _source(self, dice):
        kind = dice.choice(list(COPIED))
        data = self.wishes.sources[kind] = _data(dice)
        return lambda: _put(self.hub, kind, f"{HOME}/{COPIED[kind]}", data and {"data": data})

    def _wrapper(self, dice):
        kind, name = dice.choice(list(COPIED)), f"shared-{dice.randrange(3)}"
        data, clusters = _data(dice), dice.choice([[HERE], [HERE, "other"], ["other"]])
        self.wishes.wrapped[kind, name] = data, clusters
        placement = {"clusters": [{"name": cluster} for cluster in clusters]}
        fields = data and {"spec": {"placement": placement, "template": {"data": data}}}
        return lambda: _put(self.admin, f"MultiCluster{kind}", f"default/{name}", fields)

    def _pods(self, dice):
        ref, count = dice.choice(list(self.wishes.available)), dice.randrange(2)
        self.wishes.available[ref] = count
        status = {"replicas": 1, "readyReplicas": count, "availableReplicas": count}
        return lambda: self.hub.patch_status("Deployment", ref, status)

    def _damage(self, dice):
        cluster, copied = dice.choice(CLUSTERS), dice.choice(list(COPIED))
        kind, ref = dice.choice(
            [
                ("ServiceAccount", f"{cluster}/logs-agent"),
                ("Role", f"{cluster}/logs-token-role"),
                ("RoleBinding", f"{cluster}/metrics-token-role"),
                ("ManagedClusterAddOn", f"{cluster}/policy"),
                (copied, f"{dice.choice(ADDON_NAMESPACES)}/{COPIED[copied]}"),
                (copied, f"default/shared-{dice.randrange(3)}"),
                ("Secret", f"{HUB_NAMESPACE}/{dice.choice(['signer-secret', *SERVING_SECRETS])}"),
            ]
        )
        return lambda: _delete(self.hub, kind, ref)


def _data(dice):
    value = base64.b64encode(dice.randbytes(6)).decode()
    return dice.choice([{"key": value}] * 3 + [None])


async def _put(cluster, kind, ref, fields):
    if fields is None:
        return await _delete(cluster, kind, ref)
    try:
        return await cluster.create(kind, ref, **fields)
    except AlreadyExists:
        return await cluster.patch(kind, ref, fields)


async def _delete(cluster, kind, ref):
    with suppress(NotFound):
        await cluster.delete(kind, ref)
