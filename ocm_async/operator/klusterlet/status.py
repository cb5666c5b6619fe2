"""Report on a Klusterlet whether its agents' Deployments are available.

Upstream waits for its deployer's Applied condition first. We deploy nothing, so we do not.
"""

from ocm_async.apis.apps import Deployment
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import Condition
from ocm_async.apis.operator import Klusterlet
from ocm_async.operator import routing
from ocm_async.operator.conditions import Diagnosis
from ocm_async.operator.sources import DEPLOYMENTS, KLUSTERLETS, RESYNC_PERIOD
from ocm_async.runtime import Context, Controller, Store, Watch, may, set_conditions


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


def _available(agents: dict[Key, Deployment | None]) -> Diagnosis:
    for key, deployment in agents.items():
        if deployment is None:
            return Diagnosis(False, "GetDeploymentFailed", _not_found(key))
        if deployment.available <= 0:
            message = f"0 of requested instances are available of {_named(key)}"
            return Diagnosis(False, "NoAvailablePods", message)
    names = ",".join(key.name for key in agents)
    return Diagnosis(True, "KlusterletAvailable", f"deployments are ready: {names}")


def _degraded(key: Key, deployment: Deployment | None) -> Diagnosis:
    if deployment is None:
        return Diagnosis(True, "GetDeploymentFailed", _not_found(key))
    if missing := deployment.unavailable:
        message = f"{missing} of requested instances are unavailable of {_named(key)}"
        return Diagnosis(True, "UnavailablePods", message)
    message = f"deployments replicas are desired: {deployment.replicas}"
    return Diagnosis(False, "DeploymentsFunctional", message)


def _named(key: Key) -> str:
    return f'deployment "{key.namespace}" "{key.name}"'


def _not_found(key: Key) -> str:
    return f'Failed to get {_named(key)}: deployments.apps "{key.name}" not found'


async def reconcile(ctx: Context) -> None:
    if klusterlet := ctx.cached(KLUSTERLETS).get(ctx.key):
        wanted = conditions(klusterlet, ctx.cached(DEPLOYMENTS))
        await ctx.converge(set_conditions(KLUSTERLETS, klusterlet, wanted))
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
