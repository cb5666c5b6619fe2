"""Which configs a cluster gets: the defaults, a placement's and an MCA's own, merged by kind."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import (
    ASKED_RENDERING,
    NO_DEFAULT,
    ORDER,
    OWN_ORDER,
    TEMPLATE,
    Config,
    ConfigId,
    ConfigReference,
    ConfigVersion,
    Kind,
)
from ocm_async.apis.base.record import Key
from ocm_async.apis.work import CONFIG_HASHES, ManifestWork
from ocm_async.apis.work_spec import short_digest
from ocm_async.memo import MIB, memoized

# Configs in order, each with its hash. The hash is empty until it is known.
ConfigHashes = Mapping[ConfigId, str]

_ANNOTATION = TypeAdapter(dict[str, str])


def defaults_of(cma: ClusterManagementAddOn) -> list[ConfigId]:
    return [each.id for each in cma.default_configs if each.name not in ("", NO_DEFAULT)]


def overridden(lower: Iterable[ConfigId], upper: Sequence[Config]) -> list[ConfigId]:
    """Replace each kind that `upper` names. Kinds are sorted, and repeats dropped."""
    kinds = {config.kind for config in upper}
    merged = [*(it for it in lower if it.kind not in kinds), *(config.id for config in upper)]
    return _by_kind(dict.fromkeys(merged))


def with_own(
    shared: ConfigHashes, addon: ManagedClusterAddOn, own_hash: Callable[[ConfigId], str]
) -> ConfigHashes:
    """Lay an MCA's own configs over a revision."""
    if not addon.configs:
        return _without(OWN_ORDER, shared) if any(it.kind == OWN_ORDER for it in shared) else shared
    own = {config.id for config in addon.configs}
    merged = overridden(_without(OWN_ORDER, shared), addon.configs)
    found = {config: own_hash(config) if config in own else shared[config] for config in merged}
    stored = [it.id for it in addon.config_references]
    had, wanted = (_by_kind(it for it in each if it in own) for each in (stored, merged))
    marked = any(it.kind == OWN_ORDER for it in stored)
    if set(had) == set(wanted) and (marked or had != wanted):
        return found | _naming(OWN_ORDER, wanted)
    return found


def in_order(configs: ConfigHashes, earlier: Iterable[ConfigHashes]) -> ConfigHashes:
    """Tell configs apart from `earlier` ones that differ only in their order."""
    alike = [it for it in earlier if _without(ORDER, it) == configs]
    same = (it for it in alike if _by_kind(_without(ORDER, it)) == _by_kind(configs))
    return next(same, {**configs, **_naming(ORDER, _by_kind(configs))}) if alike else configs


def unordered(configs: ConfigHashes) -> ConfigHashes:
    """Return the configs without the mark that `in_order` may have added."""
    return _without(ORDER, configs)


def _naming(kind: Kind, order: Sequence[ConfigId]) -> dict[ConfigId, str]:
    name = short_digest([str(it) for it in order])
    return {ConfigId(kind, Key("", name)): name}


def _without(kind: Kind, configs: ConfigHashes) -> dict[ConfigId, str]:
    return {config: it for config, it in configs.items() if config.kind != kind}


def _by_kind(configs: Iterable[ConfigId]) -> list[ConfigId]:
    return sorted(configs, key=lambda config: config.kind)


def is_on(revision: ConfigHashes, held: ConfigHashes, addon: ManagedClusterAddOn) -> bool:
    """Return whether a cluster holds this revision, apart from its own configs."""
    return with_own(revision, addon, lambda config: held.get(config, "")) == held


def own_part(held: ConfigHashes, addon: ManagedClusterAddOn) -> ConfigHashes:
    """Return the configs of the kinds that an MCA names itself, and the mark of their order."""
    kinds = {OWN_ORDER, *(it.kind for it in addon.configs)}
    return {config: it for config, it in held.items() if config.kind in kinds}


def has_template(configs: Iterable[ConfigId]) -> bool:
    return any(config.kind == TEMPLATE for config in configs)


def with_rendering(configs: ConfigHashes, asked: str) -> ConfigHashes:
    """List the rendering that a CMA asks for as a config, so that a change of it is rolled out."""
    return _without(ASKED_RENDERING, configs) | (
        {ConfigId(ASKED_RENDERING, Key("", asked)): asked} if asked else {}
    )


def asked_rendering(configs: ConfigHashes) -> str:
    return next((config.key.name for config in configs if config.kind == ASKED_RENDERING), "")


def hashes_in(references: Sequence[ConfigReference]) -> dict[ConfigId, str]:
    return {it.id: it.hash for it in references}


def hashes_on(work: ManifestWork) -> ConfigHashes | None:
    """Return the configs that a work was made from, or None if its annotation is malformed."""
    return _parsed(work.annotations.get(CONFIG_HASHES, "{}"))


def as_annotation(configs: ConfigHashes) -> dict[str, str]:
    return {
        "/".join((f"{it.kind.resource}.{it.kind.group}".rstrip("."), *it.key)): spec_hash
        for it, spec_hash in configs.items()
    }


@memoized(MIB, lambda annotation: 500 + 5 * len(annotation))
def _parsed(annotation: str) -> ConfigHashes | None:
    found = {}
    try:
        for path, spec_hash in _ANNOTATION.validate_json(annotation).items():
            kind, namespace, name = path.split("/", 2)
            resource, _, group = kind.partition(".")
            found[ConfigId(Kind(group, resource), Key(namespace, name))] = spec_hash
    except (ValidationError, ValueError):
        return None
    return found


def are_applied(references: Sequence[ConfigReference]) -> bool:
    return all(each.applied == each.desired for each in references)


def as_references(
    configs: ConfigHashes, stored: Sequence[ConfigReference]
) -> tuple[ConfigReference, ...]:
    """List the configs for a status, each with what others have stored about it."""
    known = {each.id: each for each in stored}
    return tuple(
        replace(
            known.get(config) or ConfigReference(group=config.kind[0], resource=config.kind[1]),
            desired=ConfigVersion(
                namespace=config.key.namespace, name=config.key.name, spec_hash=spec_hash
            ),
        )
        for config, spec_hash in configs.items()
    )


def with_configs(addon: ManagedClusterAddOn, configs: ConfigHashes) -> ManagedClusterAddOn:
    """Set an MCA's references, in this order within each kind."""
    ordered = {config: configs[config] for config in _by_kind(configs)}
    return replace(addon, config_references=as_references(ordered, addon.config_references))
