"""Report on a ClusterManager whether the hub's registration and placement are running.

Upstream waits for its deployer's Applied condition first. We deploy nothing, so we do not.
"""

from typing import NamedTuple

from ocm_async.apis.apps import Deployment
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import Condition
from ocm_async.apis.operator import ClusterManager
from ocm_async.operator import routing
from ocm_async.operator.conditions import Diagnosis
from ocm_async.operator.sources import CLUSTER_MANAGERS, DEPLOYMENTS, RESYNC_PERIOD
from ocm_async.runtime import Context, Controller, Store, Watch, may, set_conditions


class _Component(NamedTuple):
    title: str
    roles: tuple[str, ...]  # of its Deployments, in the order in which they are examined
    when_functional: str


_COMPONENTS = (
    _Component("Registration", ("controller", "webhook"), "Registration is managing credentials"),
    _Component("Placement", ("controller",), "Placement is scheduling placement decisions"),
)


def conditions(manager: ClusterManager, deployments: Store[Deployment]) -> list[Condition]:
    return [
        _degraded(component, manager, deployments).as_condition(
            f"Hub{component.title}Degraded", manager.generation
        )
        for component in _COMPONENTS
    ]


def _degraded(
    component: _Component, manager: ClusterManager, deployments: Store[Deployment]
) -> Diagnosis:
    namespace, title = routing.hub_namespace(manager), component.title
    for role in component.roles:
        name = f"{manager.name}-{title.lower()}-{role}"
        named = f'{title.lower()} deployment "{namespace}" "{name}"'
        deployment = deployments.get(Key(namespace, name))
        if deployment is None:
            # Singular, unlike a Klusterlet's: upstream has this text from a cache, not the server.
            message = f'Failed to get {named}: deployment.apps "{name}" not found'
            return Diagnosis(True, f"Get{title}DeploymentFailed", message)
        if missing := deployment.unavailable:
            message = f"{missing} of requested instances are unavailable of {named}"
            return Diagnosis(True, f"Unavailable{title}Pod", message)
    return Diagnosis(False, f"{title}Functional", component.when_functional)


async def reconcile(ctx: Context) -> None:
    if manager := ctx.cached(CLUSTER_MANAGERS).get(ctx.key):
        wanted = conditions(manager, ctx.cached(DEPLOYMENTS))
        await ctx.converge(set_conditions(CLUSTER_MANAGERS, manager, wanted))
    else:
        ctx.note("the ClusterManager is gone")


def controller() -> Controller:
    return Controller(
        name="clustermanager-status",
        primary=Watch(CLUSTER_MANAGERS, when=routing.more_than_status),
        watches=[Watch(DEPLOYMENTS, routing.cluster_manager_deployment_keys)],
        reconcile=reconcile,
        needs=[may(CLUSTER_MANAGERS, "patch", subresource="status")],
        resync_period=RESYNC_PERIOD,
    )
