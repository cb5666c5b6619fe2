"""What the demo's scenes play on: clusters, operators, and a way to tell what happened."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager
from textwrap import indent

import aiohttp
import anyio
from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from ocm_async.sandbox.admin import Admin, sandbox_cluster
from ocm_async.sandbox.crds import definitions
from ocm_async.sandbox.processes import Process, free_port
from ocm_async.sandbox.waiting import eventually


class OperatorProcess(Process):
    """`python -m ocm_async`, as a user starts it."""

    def __init__(self, cluster: Admin, *flags: str) -> None:
        self.address = f"127.0.0.1:{(port := free_port())}"
        plane = cluster.plane
        command = [sys.executable, "-m", "ocm_async", f"--http-address={self.address}", *flags]
        if not any(flag.startswith("--kubeconfig") for flag in flags):
            command.append(f"--kubeconfig={plane.kubeconfig}")
        super().__init__(command, plane.folder / f"operator-{port}.log")

    async def fetch(self, path: str) -> str | None:
        """The text of an endpoint, or None unless it answers 200."""
        self.check()
        try:
            async with aiohttp.request("GET", f"http://{self.address}{path}") as response:
                return await response.text() if response.ok else None
        except aiohttp.ClientConnectionError:
            return None

    async def until_ready(self) -> None:
        await eventually(lambda: self.fetch("/readyz"), "the operator to be ready")


class Stage:
    hub: Admin

    def __init__(self, stack: AsyncExitStack) -> None:
        self.clusters: dict[str, Admin] = {}
        self.operators: dict[str, OperatorProcess] = {}
        self._stack = stack
        self._console = Console(highlight=False, markup=False)

    async def start_cluster(self, name: str) -> Admin:
        self.clusters[name] = await self._stack.enter_async_context(sandbox_cluster(definitions()))
        return self.clusters[name]

    async def start_operator(self, cluster: str, *flags: str) -> None:
        process = self._stack.enter_context(OperatorProcess(self.clusters[cluster], *flags))
        self.operators[cluster] = process
        await process.until_ready()

    async def keep(self, running: AbstractAsyncContextManager[None]) -> None:
        """Until the demo ends."""
        await self._stack.enter_async_context(running)

    async def command(self, *words: str) -> None:
        """Run `ocm-async` on the hub, and show what it prints."""
        kubeconfig = f"--kubeconfig={self.hub.plane.kubeconfig}"
        done = await anyio.run_process([sys.executable, "-m", "ocm_async", *words, kubeconfig])
        self._console.print(f"\n    $ ocm-async {' '.join(words)}", style="dim")
        self._console.print(indent(done.stdout.decode(), "    "), soft_wrap=True)

    def heading(self, text: str) -> None:
        self._console.print(f"\n{text}", style="bold")

    def say(self, text: str) -> None:
        self._console.print(f"  {text}", soft_wrap=True)

    @contextmanager
    def timed(self, text: str) -> Iterator[None]:
        """Print `text` with the time that the block took, once it has succeeded."""
        started = time.monotonic()
        yield
        seconds = time.monotonic() - started
        took = f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
        self._console.print(f"  {text} ({took})", style="green", soft_wrap=True)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        table = Table(box=None, header_style="dim", pad_edge=False)
        for column in columns:
            table.add_column(column, overflow="fold")
        for row in rows:
            table.add_row(*row)
        self._console.print(Padding(table, (0, 0, 0, 4), expand=False))
