"""Run the operator inside the test's event loop, from its real flags, through a proxy."""

import asyncio
import os
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import cache

import aiohttp
import anyio

from ocm_async.apis.base.codec import key_of
from ocm_async.cli import app
from ocm_async.runtime.process.supervisor import Supervisor
from ocm_async.runtime.rights import EVENT_RIGHTS, lease_rights
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.access import grant
from tests.envtest.harness.proxy import Proxy


def parse_options(*flags, command="run"):
    _, arguments, _ = app.parse_args([command, *flags], exit_on_error=False)
    return arguments.arguments["options"]


@cache
def _parsed_once(flags, variables):
    """A parse takes a fifth of a second, and most tests give the same flags."""
    return parse_options(*flags)


class Operator:
    def __init__(self, supervisor, proxy, clusters):
        self.supervisor = supervisor
        self.proxy = proxy
        self._clusters = clusters
        self._started = asyncio.get_running_loop().create_future()
        self._death_expected = False
        self._scope = anyio.CancelScope()
        self.task = asyncio.create_task(self._run())

    def started(self, address):
        self._started.set_result(address)

    async def stop(self):
        """As SIGTERM does."""
        self._scope.cancel()
        if not self._death_expected:
            await self.task

    async def until_dead(self):
        self._death_expected = True
        await self.task

    def metric(self, name, /, **labels):
        """The sum of the samples that have these labels."""
        return sum(
            sample.value
            for family in self.supervisor.metrics.registry.collect()
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    async def fetch(self, path):
        """The status and text of one of its HTTP endpoints."""
        await asyncio.wait([self._started, self.task], return_when=asyncio.FIRST_COMPLETED)
        self._raise_if_dead()
        async with aiohttp.request("GET", f"http://{self._started.result()}{path}") as response:
            return response.status, await response.text()

    async def idle(self):
        """Wait until it has seen all that its clusters hold and has no key queued or running.

        After this, "it wrote nothing" can be asserted without sleeping. Timers are not waited for.
        """

        async def settled():
            self._raise_if_dead()
            return self._quiet() and await self.caught_up() and self._quiet()

        await eventually(settled, "the operator to be idle")

    def _quiet(self):
        runners = self.supervisor.runners
        queues = [
            runner.queue
            for runner in runners
            if not (runner.missing_apis or self._stands_by(runner))
        ]
        starting = [
            each for each in runners if each.background and not each.background.settled.is_set()
        ]
        busy = [queue for queue in queues if queue is None or len(queue) or queue.running_times()]
        return runners and not starting and not busy

    def _stands_by(self, runner):
        return runner.standing_by() and runner.queue is None

    async def caught_up(self):
        writes = len(self.proxy.writes())
        for cluster in list(self.supervisor.metrics.caches.clusters):
            admin = self._clusters.get(cluster.client.server)
            for informer in cluster.informers() if admin else ():
                if informer.problem:
                    continue
                resource = cluster.resource(informer.source.kind)
                page = await admin.client.list_page(
                    resource, informer.source.selection, paged=False
                )
                live = {key_of(body): body["metadata"]["resourceVersion"] for body in page.items}
                overlay = informer.overlay
                seen = {key: overlay.watched(key).version for key in overlay.watched_keys()}
                if not informer.synced.is_set() or seen != live:
                    return False
        return writes == len(self.proxy.writes())

    def _raise_if_dead(self):
        if self.task.done():
            self.task.result()
            raise AssertionError("the operator has stopped")

    async def _run(self):
        with self._scope:
            await self.supervisor.run(task_status=self)


class Lab:
    """Starts proxies and operators for one test, and stops them after it."""

    def __init__(self, folder):
        self.stack = AsyncExitStack()
        self._folder = folder
        self._clusters = {}  # by each URL that leads to one

    def know(self, cluster):
        self._clusters[cluster.plane.url] = cluster
        return cluster

    async def proxy(self, cluster, **options):
        proxy = await self.stack.enter_async_context(Proxy(cluster.plane, **options).running())
        self._clusters[proxy.url] = cluster
        return proxy

    def kubeconfig(self, proxy, token):
        """The path of a new kubeconfig that leads through `proxy`."""
        path = self._folder / f"kubeconfig-{len(list(self._folder.iterdir()))}"
        path.write_text(proxy.plane.kubeconfig_text(token, proxy.url))
        return path

    async def start(
        self, cluster, *flags, proxy=None, token=None, controllers=None, wait=True, elect=False
    ):
        """Start an operator as a ServiceAccount that has only its controllers' declared rights.

        Pass `proxy` to inject faults before it starts, and `controllers` to run ones that are built
        by the test. With `wait`, this returns when it is idle.
        """
        proxy = proxy or await self.proxy(cluster)
        flags = [*flags, "--http-address=127.0.0.1:0", *([] if elect else ["--no-leader-elect"])]
        variables = frozenset(it for it in os.environ.items() if it[0].startswith("OCM_ASYNC_"))
        options = _parsed_once(tuple(flags), variables)
        chosen = controllers or options.chosen().controllers
        if not options.connection.kubeconfig:
            rights = [right for controller in chosen for right in controller.rights]
            lease = lease_rights(options.lease.lease_namespace(), options.lease.lease_name)
            token = token or await grant(cluster, [*rights, *EVENT_RIGHTS, *lease])
            path = {"kubeconfig": str(self.kubeconfig(proxy, token))}
            options = replace(options, connection=options.connection.model_copy(update=path))
        supervisor = options.supervisor()
        if controllers:
            supervisor = Supervisor(controllers, options.connection, options.lease, options.running)
        operator = Operator(supervisor, proxy, self._clusters)
        self.stack.push_async_callback(operator.stop)
        if wait:
            await operator.idle()
        return operator
