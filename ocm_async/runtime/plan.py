"""Run each controller once over the whole cache, without the means to write."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import anyio

from ocm_async.apis.record import Key
from ocm_async.kube.errors import ConfigError, Refused
from ocm_async.runtime.cluster import Cluster
from ocm_async.runtime.context import Context
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.environment import Environment
from ocm_async.runtime.fights import Fights
from ocm_async.runtime.intents import Change, Paused, Result
from ocm_async.runtime.metrics import Metrics
from ocm_async.runtime.runner import Runner
from ocm_async.runtime.settings import ClusterSettings
from ocm_async.runtime.supervisor import reach_cluster
from ocm_async.runtime.verdicts import summarise

_WORKERS = 32
_POLL_PERIOD = 0.05


@dataclass(frozen=True, slots=True)
class Step:
    controller: str
    key: Key  # of the primary object
    change: Change[Any]
    reason: str
    paused: bool
    follows_earlier_step: bool  # of the same key; it was decided as if that one had succeeded


@dataclass(frozen=True, slots=True)
class Remark:
    controller: str
    key: Key | None  # None for the controller as a whole
    text: str


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    errors: list[Remark] = field(default_factory=list)
    skipped: list[Remark] = field(default_factory=list)  # controllers whose API is not served
    unchanged: list[Remark] = field(default_factory=list)  # only when it is narrowed


@dataclass(frozen=True)
class Focus:
    """Narrows a plan. A cluster or an add-on leaves only the controllers that work on a fleet."""

    cluster: str | None = None
    addon: str | None = None
    explain: bool = False  # also say why nothing is needed

    def admits(self, controller: Controller) -> bool:
        return controller.clusters is not None or not (self.cluster or self.addon)

    def covers(self, key: Key) -> bool:
        # A cluster-scoped key stands for the add-on on every cluster.
        in_cluster = not key.namespace or self.cluster in (None, key.namespace)
        return in_cluster and self.addon in (None, key.name)


async def make_plan(
    controllers: Sequence[Controller],
    required: Collection[str],
    settings: ClusterSettings,
    focus: Focus,
    progress: Callable[[str], None],
) -> Plan:
    plan, metrics = Plan(), Metrics()
    async with reach_cluster(settings, metrics) as cluster, anyio.create_task_group() as tasks:
        environment = Environment(cluster=cluster, metrics=metrics, fights=Fights(0))
        runners = []
        for runner in (Runner(each, cluster) for each in controllers if focus.admits(each)):
            if await runner.find_apis():
                runners.append(runner)
                tasks.start_soon(runner.keep_caches, _POLL_PERIOD)
            else:
                name = runner.controller.name
                remarks = plan.errors if name in required else plan.skipped
                remarks.append(Remark(name, None, str(runner.waiting_for())))
        await _load(runners, cluster, progress)
        for runner in runners:
            if background := runner.start_background(tasks, environment, lambda key: None):
                await background.settled.wait()
            await _decide(runner, environment, focus, plan, progress)
        if (focus.cluster or focus.addon) and not _is_known(focus, runners, cluster):
            raise ConfigError("no cluster or add-on of that name was found; check the spelling")
        tasks.cancel_scope.cancel()
    return plan


async def _load(runners: list[Runner], cluster: Cluster, progress: Callable[[str], None]) -> None:
    while not all(runner.synced.is_set() for runner in runners):
        for informer in cluster.informers():
            silence = time.monotonic() - informer.heard_at
            hopeless = isinstance(informer.problem, Refused)
            if informer.problem and (hopeless or silence > cluster.client.limits.request_timeout):
                raise ConfigError(
                    f"cannot list {informer.source}: {informer.problem}; "
                    "run `ocm-async check`, or narrow the plan with --controllers"
                )
        progress(f"Reading the cluster: {sum(it.listed for it in cluster.informers()):,} objects")
        await anyio.sleep(_POLL_PERIOD)


async def _decide(
    runner: Runner,
    environment: Environment,
    focus: Focus,
    plan: Plan,
    progress: Callable[[str], None],
) -> None:
    name = runner.controller.name
    plan.errors += [Remark(name, None, problem) for problem in runner.problems()]
    keys = {key async for key in runner.all_keys()}
    if focus.explain:  # objects that wake nothing still deserve an answer
        primaries = environment.cluster.cached(runner.controller.primary.source)
        keys |= {entry.key for entry in primaries.entries()}
    wanted = sorted(filter(focus.covers, keys))
    remaining = enumerate(wanted)
    found: dict[Key, list[Step]] = {}

    async def drain() -> None:
        for count, key in remaining:
            progress(f"Deciding for {name}: {count:,} of {len(wanted):,}")
            context = runner.context(environment, key)
            errors = [it for it in await runner.reconcile(context) if not isinstance(it, Paused)]
            found[key] = list(_steps(name, context, focus))
            if errors:
                plan.errors.append(Remark(name, key, summarise(errors)))
            elif focus.explain and not found[key]:
                plan.unchanged.append(Remark(name, key, _why_nothing(context)))
            await anyio.lowlevel.checkpoint()

    async with anyio.create_task_group() as tasks:
        for _ in range(_WORKERS):
            tasks.start_soon(drain)
    plan.steps += [step for key in wanted for step in found[key]]


def _steps(controller: str, context: Context, focus: Focus) -> Iterator[Step]:
    earlier = False
    for outcome in context.outcomes:
        if (change := outcome.change) and focus.cluster in (None, change.target.namespace):
            paused = outcome.result is Result.PAUSED
            follows = earlier and not outcome.independent
            yield Step(controller, context.key, change, outcome.intent.reason, paused, follows)
            earlier = True


def _why_nothing(context: Context) -> str:
    if context.notes:
        return "; ".join(dict.fromkeys(context.notes))
    held = dict.fromkeys(it.object.resource.kind for it in context.outcomes if it.object)
    return f"already as wanted: {', '.join(held)}" if held else "nothing is asked of it"


def _is_known(focus: Focus, runners: list[Runner], cluster: Cluster) -> bool:
    """A misspelt name must not read as "nothing to do"."""
    namespaces, names = set(), set()
    for controller in (runner.controller for runner in runners):
        for entry in cluster.cached(controller.primary.source).entries():
            namespaces.add(entry.key.namespace)
            names.add(entry.key.name)
        if controller.clusters:
            namespaces |= {
                entry.key.name for entry in cluster.cached(controller.clusters).entries()
            }
    return focus.cluster in (None, *namespaces) and focus.addon in (None, *names)
