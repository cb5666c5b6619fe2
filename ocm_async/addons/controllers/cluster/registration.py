"""Register one add-on on one cluster: bind its own roles, and work out its status."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ocm_async.addons.controllers.fleet.bindings import verdict_on
from ocm_async.addons.hub.configs import MissingConfig, inputs_of
from ocm_async.addons.hub.sources import ADDONS, CLUSTERS, CMAS
from ocm_async.addons.registration import bindings, status
from ocm_async.addons.registration.bindings import BINDINGS, PASSING, Wanted
from ocm_async.addons.registration.identity import Agent, group, user
from ocm_async.addons.registration.templates import (
    BadTemplate,
    Grant,
    desired_configs,
    permissions_of,
    signers_of,
    template_of,
)
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.addon_template import AddOnTemplate
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import Condition, find_condition
from ocm_async.apis.rbac import BindingSubject, OwnedRoleBinding
from ocm_async.runtime import Context, Edit, Failure

NAME = "addon-registration"


@dataclass(frozen=True)
class Registrar:
    """Registers add-ons, and binds their roles as `account`, which is "namespace/name".

    `reconcile` does all of it for an MCA as it is stored. `prepared` does the part that is safe
    before an admission, so that a new add-on's configuration and registration share one write.
    Either writes bindings only from configs that have the hashes which the MCA was given.
    """

    account: str
    restore_window: float = 0.0

    async def prepared(self, addon: ManagedClusterAddOn, ctx: Context) -> ManagedClusterAddOn:
        """Take an MCA as it will be once admitted, and return it with our status fields set.

        It writes no status, and raises no `Failure`: what it cannot do is left to `reconcile`.
        Nor does it take a role away, since the admission may yet be refused.
        """
        with suppress(Failure):
            if ctx.runs(NAME) and _is_live(addon, ctx) and template_of(addon, ctx):
                inputs = inputs_of(addon, ctx)
                if inputs and inputs.admitted:
                    wanted = _own_bindings(addon, inputs.template, ctx)
                    missing = [it for it in wanted if not ctx.cached(BINDINGS).entry(it.key)]
                    failures = await bindings.converge(Wanted(missing, ()), self.account, ctx)
                    return status.with_status(addon, inputs, _condition(addon, failures, ()))
        return addon

    async def reconcile(self, ctx: Context) -> None:
        addon = ctx.cached(ADDONS).get(ctx.key)
        if addon is None or not _is_live(addon, ctx):
            # A pre-delete hook may still need the bindings. They go with their owner.
            ctx.note("the add-on or its cluster is gone, or is going")
            return
        try:
            template = template_of(addon, ctx)
            if template is None:
                ctx.note("the add-on has been given no template")
            elif not await self._register(addon, ctx):
                await self._keep_up(addon, ctx)
        except (BadTemplate, MissingConfig) as error:
            await self._keep_up(addon, ctx)
            failed = status.failed(error)
            await ctx.converge(
                Edit(ADDONS, addon, lambda it: status.with_status(it, None, failed), str(error))
            )
            raise

    async def _register(self, addon: ManagedClusterAddOn, ctx: Context) -> bool:
        try:
            inputs = inputs_of(addon, ctx)
        except MissingConfig as missing:  # its AddOnDeploymentConfig, which the rollout reports
            ctx.note(str(missing))
            return False
        if inputs is None or not inputs.admitted:
            ctx.note("a config was edited, and the rollout has yet to reach this cluster")
            return False
        wanted = _own_bindings(addon, inputs.template, ctx)
        keys = {binding.key for binding in wanted}
        stale = [it for it in bindings.own_bindings(addon.key, ctx) if it.key not in keys]
        if stale or any(bindings.replaced_by(binding, ctx) for binding in wanted):
            live = await ctx.read(ManagedClusterAddOn, addon.key)
            if live is None or desired_configs(live) != desired_configs(addon):
                ctx.wait_for_watch("the add-on")
                return True
        failures = await bindings.converge(Wanted(wanted, stale), self.account, ctx)
        grants = permissions_of(inputs.template).shared
        condition = _condition(addon, failures, [verdict_on(it, addon, ctx) for it in grants])

        def register(current: ManagedClusterAddOn) -> ManagedClusterAddOn:
            same = desired_configs(current) == desired_configs(addon)
            return status.with_status(current, inputs, condition) if same else current

        await ctx.converge(Edit(ADDONS, addon, register, "tells the agent how to register"))
        return True

    async def _keep_up(self, addon: ManagedClusterAddOn, ctx: Context) -> None:
        """Without a usable template the roles stay as they are, but their subjects need none."""
        subjects = _subjects(addon, ctx)
        kept = [replace(it, subjects=subjects) for it in bindings.own_bindings(addon.key, ctx)]
        await bindings.converge(Wanted(kept, ()), self.account, ctx)


def own_subjects(agent: Agent, tokens: bool, fleet: bool) -> tuple[BindingSubject, ...]:
    if tokens:
        return (user(agent.token_user),)
    return user(agent.user), group(agent.group), *([group(agent.fleet_group)] if fleet else [])


def _subjects(addon: ManagedClusterAddOn, ctx: Context) -> tuple[BindingSubject, ...]:
    fleet = bindings.binds_fleet_group(ctx.cached(CMAS).get(Key("", addon.name)))
    return own_subjects(Agent(*addon.key), addon.uses_tokens, fleet)


def _is_live(addon: ManagedClusterAddOn, ctx: Context) -> bool:
    return not addon.deleting and ctx.cached(CLUSTERS).get(Key("", addon.namespace)) is not None


def _own_bindings(
    addon: ManagedClusterAddOn, template: AddOnTemplate, ctx: Context
) -> list[OwnedRoleBinding]:
    """Raises for a template that cannot be registered from."""
    signers_of(template)
    grants = [Grant(addon.namespace, role) for role in permissions_of(template).own]
    subjects, owner = _subjects(addon, ctx), ctx.owner_reference(addon)
    return [
        bindings.binding_for(addon.name, grant, key, subjects, owner)
        for grant, key in bindings.named(addon.name, grants).items()
    ]


def _condition(
    addon: ManagedClusterAddOn, own: Mapping[Grant, Failure], shared: Sequence[str | None]
) -> Condition | None:
    """None leaves the stored one. `shared` holds the verdicts on its shared grants."""
    lasting = [str(error) for error in own.values() if not isinstance(error, PASSING)]
    if problem := next(filter(None, [*lasting, *shared]), None):
        return status.failed(problem)
    # A new add-on does not wait for the fleet's next batch, which would cost it a second write.
    undecided = None in shared and find_condition(addon.conditions, status.CONDITION)
    return None if own or undecided else status.APPLIED
