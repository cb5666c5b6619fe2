"""The bindings of SingleNamespace permissions, each of which holds the agents of many clusters.

One key for each add-on writes them, so a thousand new clusters cost a few writes, not a thousand.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter

from ocm_async import clock
from ocm_async.addons.controllers.keys import FleetKey, addon_of
from ocm_async.addons.hub.inputs import inputs_of
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, CMAS
from ocm_async.addons.model.revision import hashes_in
from ocm_async.addons.registration import bindings, status
from ocm_async.addons.registration.bindings import PASSING, Wanted, grant_of
from ocm_async.addons.registration.identity import Agent, agent_of, group, user
from ocm_async.addons.registration.templates import (
    Grant,
    permissions_of,
    signers_of,
    template_of,
)
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import find_condition
from ocm_async.apis.rbac import BindingSubject, OwnedRoleBinding
from ocm_async.runtime import Caches, Context, Failure, Listing, Source, paced

BATCH_PERIOD = 1.0  # seconds for which changes are gathered
_KEEP_STATE = 600.0  # seconds; without a CMA, a key's state lasts only while it is due again


class Refusals(dict[Grant, str]):
    """The fleet key's state: why each grant is refused, or "". The clusters' keys report it."""


@dataclass
class _Seen:
    """Whose MCAs this term has seen, and since when the others have been bound without one."""

    seen: set[str] = field(default_factory=set)
    unseen_since: dict[Agent, float] = field(default_factory=dict)


class Members:
    """Who is to hold each shared grant of one add-on.

    A cluster whose template is in doubt keeps the grants that it has, and gets no others.
    """

    def __init__(self, existing: list[OwnedRoleBinding], fleet: bool) -> None:
        self.subjects: dict[Grant, set[BindingSubject]] = defaultdict(set)
        self.clusters: dict[Grant, list[str]] = defaultdict(list)
        self._held = [(it, set(it.subjects)) for it in existing]
        self._fleet = fleet
        self._ranks: dict[Grant, tuple[bool, str, int]] = {}

    @property
    def grants(self) -> list[Grant]:
        """In an order that does not depend on that of the clusters, since it decides the names."""
        return sorted(self._ranks, key=self._ranks.__getitem__)

    def add(self, agent: Agent, tokens: bool, template: str, grants: tuple[Grant, ...]) -> None:
        for position, grant in enumerate(grants):
            self._join(grant, agent, tokens, (False, template, position))

    def keep(self, agent: Agent) -> None:
        groups = {group(agent.group), group(agent.fleet_group)}
        for binding, held in self._held:
            for tokens, holds in ((True, user(agent.token_user) in held), (False, groups & held)):
                if holds:
                    self._join(grant_of(binding), agent, tokens, (True, binding.name, 0))

    def _join(self, grant: Grant, agent: Agent, tokens: bool, rank: tuple[bool, str, int]) -> None:
        self.subjects[grant].add(_subject(agent, tokens))
        if self._fleet and not tokens:
            self.subjects[grant].add(group(agent.fleet_group))
        self.clusters[grant].append(agent.cluster)
        self._ranks[grant] = min(rank, self._ranks.get(grant, rank))


async def reconcile(account: str, restore_window: float, ctx: Context) -> None:
    if ctx.debounce("bindings", BATCH_PERIOD):
        return
    name = addon_of(ctx.key)
    addons, ownerless = ctx.cached(ADDONS).named(name), bindings.shared_bindings(name, ctx)
    # A restore can bring a cluster's own binding back without its owner.
    existing = [it for it in ownerless if it.key not in _own_keys(Key(it.namespace, name), ctx)]
    members = await _members(addons, existing, ctx)
    for agent in await _awaiting_restore(addons, existing, restore_window, ctx):
        members.keep(agent)
    if (existing or members.grants) and ctx.cached(CMAS).entry(Key("", name)) is None:
        ctx.requeue_after(_KEEP_STATE)
    # A shared binding can be in a cluster's namespace, where that cluster's own has first choice.
    taken = {
        key
        for namespace in {grant.namespace for grant in members.grants}
        | {it.namespace for it in existing}
        for key in _own_keys(Key(namespace, name), ctx)
    }
    keys, order = bindings.named(name, members.grants, taken), attrgetter("kind", "name")
    wanted = [
        bindings.binding_for(name, grant, key, sorted(members.subjects[grant], key=order))
        for grant, key in keys.items()
    ]
    stale = [it for it in existing if it.key not in taken and it.key not in keys.values()]
    if stale or any(bindings.replaced_by(binding, ctx) for binding in wanted):
        live = await ctx.read_all(Source(ManagedClusterAddOn, name=name))
        if _summary(live) != _summary(addons):
            ctx.wait_for_watch("the add-on")
            return
    if not (wanted or stale):
        ctx.note("no cluster's template has a SingleNamespace permission")
    failures = await bindings.converge(Wanted(wanted, stale), account, ctx)
    await _publish(members, failures, ctx)


async def _members(
    addons: Listing[ManagedClusterAddOn], existing: list[OwnedRoleBinding], ctx: Context
) -> Members:
    members = Members(
        existing, bindings.binds_fleet_group(ctx.cached(CMAS).get(Key("", addon_of(ctx.key))))
    )
    async for addon in paced(addons.readable):
        if asked := _asked_for(addon, ctx):
            members.add(Agent(*addon.key), addon.uses_tokens, *asked)
        else:
            members.keep(Agent(*addon.key))
    for unreadable in addons.unreadable:
        members.keep(Agent(*unreadable.key))
    return members


async def _awaiting_restore(
    addons: Listing[ManagedClusterAddOn],
    existing: list[OwnedRoleBinding],
    window: float,
    ctx: Context,
) -> list[Agent]:
    """Bound agents whose MCA was not seen to go. A restore may bring a binding back first."""
    state, now, name = ctx.state(_Seen), clock.monotonic(), addon_of(ctx.key)
    state.seen.update(addon.namespace for addon in addons.readable)
    unseen = {}
    async for subject in paced(it for binding in existing for it in binding.subjects):
        if (agent := agent_of(subject, name)) and agent.cluster not in state.seen:
            unseen[agent] = state.unseen_since.get(agent, now)
    state.unseen_since = unseen
    left = {agent: since + window - now for agent, since in unseen.items() if since + window > now}
    return list(left) if left and ctx.waits(min(left.values())) else []


def _asked_for(addon: ManagedClusterAddOn, caches: Caches) -> tuple[str, tuple[Grant, ...]] | None:
    """Its template's name and shared grants. None is doubt, which the cluster's own key reports."""
    with suppress(Failure):
        if caches.cached(CLUSTER_STATES).get(Key("", addon.namespace)) and template_of(
            addon, caches
        ):
            inputs = inputs_of(addon, caches)
            if inputs and inputs.admitted:
                signers_of(inputs.template)
                return inputs.template.name, permissions_of(inputs.template).shared
    return None


def _own_keys(key: Key, caches: Caches) -> Iterator[Key]:
    yield from (binding.key for binding in bindings.own_bindings(key, caches))
    with suppress(Failure):
        if (addon := caches.cached(ADDONS).get(key)) and (template := template_of(addon, caches)):
            grants = [Grant(key.namespace, role) for role in permissions_of(template).own]
            yield from bindings.named(key.name, grants).values()


def _summary(addons: Listing[ManagedClusterAddOn]) -> object:
    return {it.key: hashes_in(it.config_references) for it in addons.readable}, set(
        addons.unreadable
    )


async def _publish(members: Members, failures: Mapping[Grant, Failure], ctx: Context) -> None:
    refusals = ctx.state(Refusals)
    for grant in refusals.keys() - members.subjects.keys():
        del refusals[grant]
    for grant, clusters in members.clusters.items():
        error = failures.get(grant)
        if not isinstance(error, PASSING) and refusals.get(grant) != (refusal := str(error or "")):
            refusals[grant] = refusal
            async for cluster in paced(clusters):
                ctx.enqueue(Key(cluster, addon_of(ctx.key)))


def refusal_of(grant: Grant, addon: ManagedClusterAddOn, ctx: Context) -> str | None:
    """For a cluster's key: why the grant is refused, "" if it is not, or None if unknown."""
    refusals = ctx.state_of(FleetKey.BINDINGS.of(addon.name), Refusals)
    if refusals and grant in refusals:
        return refusals[grant]
    stored = find_condition(addon.conditions, status.CONDITION)
    if stored is None or stored.status == "True":
        return None
    # The fleet's key has yet to run in this term, or has no CMA for its state to last with.
    subject = _subject(Agent(*addon.key), addon.uses_tokens)
    found = bindings.shared_bindings(addon.name, ctx)
    return "" if any(grant_of(it) == grant and subject in it.subjects for it in found) else None


def _subject(agent: Agent, tokens: bool) -> BindingSubject:
    return user(agent.token_user) if tokens else group(agent.group)


def may_concern(addon: ManagedClusterAddOn, caches: Caches) -> bool:
    """Return whether a change of this MCA can change a shared binding."""
    with suppress(Failure):
        if (template := template_of(addon, caches)) and permissions_of(template).shared:
            return True
    return bool(bindings.shared_bindings(addon.name, caches))
