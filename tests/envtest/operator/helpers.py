"""What this family's tests have in common."""

from dataclasses import replace

from ocm_async.apis.core import to_base64
from ocm_async.cli.plan import as_json
from ocm_async.operator.klusterlet import connection
from ocm_async.reports.plan import Focus, make_plan
from ocm_async.runtime.settings import ClusterSettings
from ocm_async.sandbox.admin import condition

PAUSED = "ocm-async.io/paused"
DEGRADED, READY = "HubConnectionDegraded", "ReadyToApply"
HUB_SECRET, BOOTSTRAP_SECRET = "hub-kubeconfig-secret", "bootstrap-hub-kubeconfig"
MANAGED_SECRET = "external-managed-kubeconfig"


def checker(recheck_period=3600, request_timeout=3600):
    """The connection controller without its pacing, and with timers that fire only on demand."""
    limits = replace(connection.REVIEW_LIMITS, qps=0, request_timeout=request_timeout)
    return [connection.controller(recheck_period, limits)]


def agent_namespace(name):
    return f"open-cluster-management-{name}"


async def add_klusterlet(cluster, name, secrets=None, mode="Default", cluster_name="c1", **spec):
    """Each gets a namespace of its own. `secrets` maps a Secret's name to its kubeconfig."""
    namespace = agent_namespace(name) if mode in ("Default", "Singleton") else name
    await cluster.ensure_namespace(namespace)
    for secret, content in (secrets or {}).items():
        await put_secret(cluster, f"{namespace}/{secret}", content)
    spec |= {"namespace": agent_namespace(name), "deployOption": {"mode": mode}}
    if cluster_name:
        spec["clusterName"] = cluster_name
    await cluster.create("Klusterlet", name, spec=spec)


async def put_secret(cluster, ref, content):
    """`content` is a kubeconfig, or the text of each key."""
    texts = content if isinstance(content, dict) else {"kubeconfig": content}
    data = {key: to_base64(text.encode()) for key, text in texts.items()}
    if await cluster.get("Secret", ref):
        return await cluster.patch("Secret", ref, {"data": data})
    return await cluster.create("Secret", ref, data=data)


async def until_reason(cluster, name, condition_type, reason, kind="Klusterlet"):
    owner = await cluster.until(
        kind, name, lambda it: condition(it, condition_type)["reason"] == reason
    )
    return condition(owner, condition_type)


async def stored(cluster, name, condition_type):
    return condition(await cluster.get("Klusterlet", name), condition_type)


def foreign_condition(condition_type, **fields):
    since = "2020-01-01T00:00:00Z"
    base = {"status": "True", "reason": "Theirs", "message": "theirs", "lastTransitionTime": since}
    return {"type": condition_type, **base, **fields}


async def events(cluster, reason):
    return [it["message"] for it in await cluster.all("Event", "default") if it["reason"] == reason]


async def plan(cluster, controllers):
    settings = ClusterSettings(kubeconfig=str(cluster.plane.kubeconfig))
    return as_json(await make_plan(controllers, (), settings, Focus(explain=True), lambda _: None))
