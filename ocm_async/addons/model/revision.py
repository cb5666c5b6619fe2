"""Which configs are wanted: the defaults, a placement's and an MCA's own, merged kind by kind."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import (
    NO_DEFAULT,
    Config,
    ConfigId,
    ConfigReference,
    ConfigVersion,
)

# Each wanted config with its hash, in order. The hash is empty until it is known.
Wanted = Mapping[ConfigId, str]


def defaults_of(cma: ClusterManagementAddOn) -> list[ConfigId]:
    return [each.id for each in cma.default_configs if each.name not in ("", NO_DEFAULT)]


def overridden(lower: Iterable[ConfigId], upper: Sequence[Config]) -> list[ConfigId]:
    """A kind that `upper` names is replaced whole. Kinds are sorted, and repeats dropped."""
    kinds = {config.kind for config in upper}
    merged = [*(it for it in lower if it.kind not in kinds), *(config.id for config in upper)]
    return sorted(dict.fromkeys(merged), key=lambda config: config.kind)


def stored_hashes(cma: ClusterManagementAddOn) -> dict[ConfigId, str]:
    """One object has one hash, so a list that gains a reference need not wait for its hasher."""
    lists = [*(each.config_references for each in cma.progressions), cma.default_references]
    return {it.id: it.hash for references in lists for it in references if it.hash}


def wanted_by(
    addon: ManagedClusterAddOn, shared: Wanted, own_hash: Callable[[ConfigId], str]
) -> Wanted:
    """Members without configs of their own share one mapping."""
    if not addon.configs:
        return shared
    own = {config.id for config in addon.configs}
    merged = overridden(shared, addon.configs)
    return {config: own_hash(config) if config in own else shared[config] for config in merged}


def agree(references: Sequence[ConfigReference], wanted: Wanted) -> bool:
    """Order is never compared."""
    return len(references) == len(wanted) and {it.id: it.hash for it in references} == wanted


def are_applied(references: Sequence[ConfigReference]) -> bool:
    return all(each.applied == each.desired for each in references)


def as_references(wanted: Wanted, stored: Sequence[ConfigReference]) -> tuple[ConfigReference, ...]:
    """In the wanted order, each with what others have stored about it."""
    known = {each.id: each for each in stored}
    return tuple(
        replace(
            known.get(config) or ConfigReference(group=config.kind[0], resource=config.kind[1]),
            desired=ConfigVersion(
                namespace=config.key.namespace, name=config.key.name, spec_hash=spec_hash
            ),
        )
        for config, spec_hash in wanted.items()
    )


def admitted_references(
    wanted: Wanted, stored: Sequence[ConfigReference]
) -> tuple[ConfigReference, ...]:
    """Those that an MCA has already keep their order within their kind, as upstream keeps it."""
    order = [*(each.id for each in stored if each.id in wanted), *wanted]
    configs = sorted(dict.fromkeys(order), key=lambda config: config.kind)
    return as_references({config: wanted[config] for config in configs}, stored)
