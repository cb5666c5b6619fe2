"""Report on a Klusterlet whether its agents' Deployments are available.

Upstream waits for its deployer's Applied condition first. We deploy nothing, so we do not.
"""

from ocm_async.apis.apps import Deployment
from ocm_async.apis.meta import Condition
from ocm_async.apis.operator import Klusterlet
from ocm_async.apis.record import Key
from ocm_async.controllers.operator import routing
from ocm_async.controllers.operator.conditions import Finding, status_update
from ocm_async.controllers.operator.sources import DEPLOYMENTS, KLUSTERLETS, RESYNC_PERIOD
from ocm_async.runtime.context import Context
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.rights import may
from ocm_async.runtime.store import Store
from ocm_async.runtime.watches import Watch


def conditions(klusterlet: Klusterlet, deployments: Store[Deployment]) -> list[Condition]:
    namespace = routing.agent_namespace(klusterlet)
    roles = ("agent", "agent") if klusterlet.singleton else ("registration-agent", "work-agent")
    registration, work = (Key(namespace, f"{klusterlet.name}-{role}") for role in roles)
    agents = {key: deployments.get(key) for key in (registration, work)}
    findings = {
        "Available": _available(agents),
        "RegistrationDesiredDegraded": _degraded(registration, agents[registration]),
        "WorkDesiredDegraded": _degraded(work, agents[work]),
    }
    return [found.as_condition(name, klusterlet.generation) for name, found in findings.items()]


def _available(agents: dict[Key, Deployment | None]) -> Finding:
    for key, deployment in agents.items():
        if deployment is None:
            return Finding(False, "GetDeploymentFailed", _not_found(key))
        if deployment.available <= 0:
            message = f"0 of requested instances are available of {_named(key)}"
            return Finding(False, "NoAvailablePods", message)
    names = ",".join(key.name for key in agents)
    return Finding(True, "KlusterletAvailable", f"deployments are ready: {names}")


def _degraded(key: Key, deployment: Deployment | None) -> Finding:
    if deployment is None:
        return Finding(True, "GetDeploymentFailed", _not_found(key))
    if missing := deployment.unavailable:
        message = f"{missing} of requested instances are unavailable of {_named(key)}"
        return Finding(True, "UnavailablePods", message)
    message = f"deployments replicas are desired: {deployment.replicas}"
    return Finding(False, "DeploymentsFunctional", message)


def _named(key: Key) -> str:
    return f'deployment "{key.namespace}" "{key.name}"'


def _not_found(key: Key) -> str:
    return f'Failed to get {_named(key)}: deployments.apps "{key.name}" not found'


async def reconcile(ctx: Context) -> None:
    if klusterlet := ctx.cached(KLUSTERLETS).get(ctx.key):
        wanted = conditions(klusterlet, ctx.cached(DEPLOYMENTS))
        await ctx.converge(status_update(KLUSTERLETS, klusterlet, wanted))
    else:
        ctx.note("the Klusterlet is gone")


def controller() -> Controller:
    return Controller(
        name="klusterlet-status",
        primary=Watch(KLUSTERLETS, when=routing.more_than_status),
        watches=[Watch(DEPLOYMENTS, routing.klusterlet_deployment_keys)],
        reconcile=reconcile,
        needs=[may(KLUSTERLETS, "patch", subresource="status")],
        resync_period=RESYNC_PERIOD,
    )
