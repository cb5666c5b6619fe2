"""Operator processes, each behind proxies of its own, so that every request has a known sender."""

import re
import signal
import time

import psutil

from ocm_async.runtime.rights import EVENT_RIGHTS, lease_rights
from ocm_async.sandbox.stage import OperatorProcess
from tests.envtest.harness.access import grant
from tests.envtest.harness.operator import parse_options
from tests.envtest.soak.world import HERE, HOME

FROZEN_MARK = "while-frozen"  # names an add-on that is made while the leader is frozen
_RENEW_DEADLINE = 2.0
_TRAVEL = 1.5  # seconds that a request may take from the operator to the proxy, on a busy machine
_FLAGS = (
    *(f"--renew-deadline={_RENEW_DEADLINE}", "--lease-duration=4", "--retry-period=0.3"),
    *("--request-timeout=3", "--watch-timeout=4", "--resync-period=1"),
    *("--uninstall-delay=0.2", "--no-uninstall-brake", "--restore-window=0.2"),
    "--fight-threshold=0",  # the random damage would count as a fight
    *(f"--cluster-name={HERE}", "--sync-namespaces=default"),
)


class Replica:
    def __init__(self, process, proxy, admin_proxy):
        self.process, self.proxy, self.admin_proxy = process, proxy, admin_proxy
        self._thawed_at = []

    @classmethod
    async def start(cls, world, lab):
        proxy, admin_proxy = await lab.proxy(world.hub), await lab.proxy(world.admin)
        admin = lab.kubeconfig(admin_proxy, world.admin.plane.token)
        flags = [*_FLAGS, f"--admin-kubeconfig={admin}"]
        rights = [it for each in parse_options(*flags).chosen().controllers for it in each.rights]
        token = await grant(world.hub, [*rights, *EVENT_RIGHTS, *lease_rights(HOME, "ocm-async")])
        process = OperatorProcess(world.hub, *flags, f"--kubeconfig={lab.kubeconfig(proxy, token)}")
        await lab.stack.enter_context(process).until_ready()
        return cls(process, proxy, admin_proxy)

    def freeze(self):
        self.process.child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._thawed_at.append(time.monotonic())
        self.process.child.send_signal(signal.SIGCONT)

    def writes(self):
        return self.proxy.writes() + self.admin_proxy.writes()

    def mebibytes(self):
        return psutil.Process(self.process.child.pid).memory_info().rss / 2**20

    async def metric(self, pattern):
        text = await self.process.fetch("/metrics")
        return sum(map(float, re.findall(rf"^{pattern}\S* (\S+)$", text, re.MULTILINE)))

    def writes_past_the_deadline(self):
        renewals = [
            it.at for it in self.proxy.seen("(PUT|POST) .*/leases") if it.status in (200, 201)
        ]

        def excused(write):
            if any(0 <= write.at - at <= _RENEW_DEADLINE + _TRAVEL for at in renewals):
                return True
            # A freeze can catch a write on its way out, but not one about what happened after.
            caught = any(0 <= write.at - at <= _TRAVEL for at in self._thawed_at)
            return caught and FROZEN_MARK not in f"{write} {write.body}"

        return [str(write) for write in self.writes() if not excused(write)]
