"""How the add-on API refers to config objects, and how a change of them is rolled out."""

from contextlib import suppress
from typing import Annotated, NamedTuple

from pydantic import TypeAdapter, ValidationError

from ocm_async.apis.base.record import NULL_IS_EMPTY, Key, Part, Word, at, record
from ocm_async.apis.base.sharing import SHARED
from ocm_async.apis.meta import Conditions, find_condition

# How v1beta1 lists a kind of config that has no default.
NO_DEFAULT = "__reserved_no_default__"
KNOWN_GOOD = "KnownGood"  # our condition of a placement, which lists what it can be rolled back to
# Its message: the group, resource, namespace, name and hash of each config.
_KNOWN_GOOD_ROWS = TypeAdapter(list[tuple[str, str, str, str, str]])


class Kind(NamedTuple):
    group: str
    resource: str


TEMPLATE = Kind("addon.open-cluster-management.io", "addontemplates")
DEPLOYMENT_CONFIG = Kind(TEMPLATE.group, "addondeploymentconfigs")
# These are listed among a revision's configs, but stand for no object. Each makes a change that
# leaves every hash as it is into one that is rolled out.
ASKED_RENDERING, ORDER, OWN_ORDER = (
    Kind("ocm-async.io", it) for it in ("rendering", "order", "own-order")
)


class ConfigId(NamedTuple):
    """Which object a reference names, whatever its hash."""

    kind: Kind
    key: Key

    def __str__(self) -> str:
        return (
            "a new order of configs"
            if self.kind in (ORDER, OWN_ORDER)
            else f"{self.kind.resource} {self.key}"
        )


@record
class OfKind(Part):
    group: Word = ""
    resource: Word

    @property
    def kind(self) -> Kind:
        return Kind(self.group, self.resource)


@record
class Config(OfKind):
    """An entry of a spec."""

    namespace: Word = ""
    name: Word = ""

    @property
    def id(self) -> ConfigId:
        return ConfigId(self.kind, Key(self.namespace, self.name))


@record
class ConfigVersion(Part):
    namespace: Word = ""
    name: Word = ""
    spec_hash: Word = ""

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


@record
class ConfigReference(OfKind):
    """An entry of a status. An MCA's has no last known good config, and a CMA's no generation."""

    desired: ConfigVersion | None = at("desiredConfig", default=None)
    applied: ConfigVersion | None = at("lastAppliedConfig", default=None)
    known_good: ConfigVersion | None = at("lastKnownGoodConfig", default=None)
    generation: int = at("lastObservedGeneration", default=0)

    @property
    def id(self) -> ConfigId:
        return ConfigId(self.kind, self.desired.key if self.desired else Key("", ""))

    @property
    def hash(self) -> str:
        return self.desired.spec_hash if self.desired else ""


Configs = Annotated[tuple[Config, ...], NULL_IS_EMPTY, SHARED]
ConfigReferences = Annotated[tuple[ConfigReference, ...], NULL_IS_EMPTY, SHARED]


@record
class MandatoryGroup(Part):
    group_name: str = ""
    group_index: int = 0


@record
class RolloutOptions(Part):
    """As they were typed. A bad one concerns its own placement, and leaves the CMA readable."""

    max_concurrency: int | str = 0
    max_failures: int | str = 0
    progress_deadline: int | str = "None"
    min_success_time: int | str = "0"
    mandatory_decision_groups: Annotated[tuple[MandatoryGroup, ...], NULL_IS_EMPTY] = ()


@record
class RolloutStrategy(Part):
    type: Word = "All"
    all: RolloutOptions | None = None
    progressive: RolloutOptions | None = None
    progressive_per_group: RolloutOptions | None = None


@record
class NamesPlacement(Part):
    namespace: Word
    name: Word

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


@record
class PlacementRef(NamesPlacement):
    configs: Configs = ()
    rollout_strategy: RolloutStrategy | None = None


@record
class InstallProgression(NamesPlacement):
    config_references: ConfigReferences = ()
    conditions: Conditions = ()

    @property
    def recorded_as_good(self) -> dict[ConfigId, str] | None:
        """The configs and hashes that the condition KnownGood lists."""
        if condition := find_condition(self.conditions, KNOWN_GOOD):
            with suppress(ValidationError):
                rows = _KNOWN_GOOD_ROWS.validate_json(condition.message or "")
                return {ConfigId(Kind(*row[:2]), Key(*row[2:4])): row[4] for row in rows}
        return None
