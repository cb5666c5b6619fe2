"""Confirm a success by the cluster's Lease. The hub takes five minutes to notice a silent cluster.

Only the Leases of clusters that await this are read, and none is watched.
"""

import heapq
import math
from dataclasses import dataclass

from ocm_async import clock
from ocm_async.addons.hub.fleet import Fleet
from ocm_async.addons.model.rollout import LeaseRenewed
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import CLUSTER_LEASE
from ocm_async.apis.coordination import Heartbeat
from ocm_async.runtime import Context

POLL_PERIOD = 5.0  # seconds
# Seconds from a renewal until it counts. It may end a short outage, after which the work agent has
# yet to tell what became of the pods.
REPORT_WAIT = 15.0
_MOST_READS = 50  # in one pass


@dataclass
class _Poll:
    soaked_at: float
    due: float = -math.inf
    renewed: bool = False


class _Polls(dict[str, _Poll]):
    """The key's state, by cluster."""


async def confirm(fleet: Fleet, ctx: Context) -> None:
    polls = ctx.state(_Polls)
    waiting = {cluster: it for it in fleet.rollouts for cluster in it.unconfirmed}
    earlier = polls.copy()
    polls.clear()
    for cluster, rollout in waiting.items():
        poll, soaked_at = earlier.get(cluster), rollout.unconfirmed[cluster].soaked_at
        polls[cluster] = poll if poll and poll.soaked_at == soaked_at else _Poll(soaked_at)
    # Renewed ones go first, since one success can confirm a whole wave.
    now = clock.wall()
    due = ((not it.renewed, it.due, cluster) for cluster, it in polls.items() if it.due <= now)
    for *_, cluster in heapq.nsmallest(_MOST_READS, due):
        poll, rollout = polls[cluster], waiting[cluster]
        if cluster in rollout.unconfirmed and await _is_heard(cluster, poll, ctx):
            fleet.step(rollout, [LeaseRenewed(cluster, poll.soaked_at)], clock.wall())
    if any(it.unconfirmed for it in fleet.rollouts):
        ctx.requeue_after(POLL_PERIOD)


async def _is_heard(cluster: str, poll: _Poll, ctx: Context) -> bool:
    if poll.renewed:
        return True
    poll.due = clock.wall() + POLL_PERIOD
    if (lease := await ctx.read(Heartbeat, Key(cluster, CLUSTER_LEASE))) is None:
        return True
    if lease.last_contact and lease.last_contact.timestamp() > poll.soaked_at:
        poll.renewed, poll.due = True, clock.wall() + REPORT_WAIT
    return False
