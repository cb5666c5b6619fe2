"""Turn a template and a config into one cluster's manifests. It is pure.

Most manifests are the same on every cluster, so those are rendered once for each `Recipe`. Only
workloads, and manifests that name the cluster, are finished for each.
"""

from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ocm_async.addons.model.health import is_job, rolls_out
from ocm_async.addons.render import decorators, lint, orphans
from ocm_async.addons.render.config import read_config
from ocm_async.addons.render.limits import LARGEST_RENDERING, LARGEST_WORK, RenderError, at_most
from ocm_async.addons.render.options import deploy_options, is_never_updated
from ocm_async.addons.render.parsed import RawManifest, identify, is_hook, parsed
from ocm_async.addons.render.typed import WrongType, typed
from ocm_async.addons.render.variables import Substitution
from ocm_async.apis.addon import GROUP
from ocm_async.apis.addon_template import AddOnDeploymentConfig, AddOnTemplate
from ocm_async.apis.work import REVISION
from ocm_async.apis.work_spec import (
    ManifestId,
    Orphaning,
    canonical,
    health_rules,
    ignores_fields,
    manifest_digest,
)
from ocm_async.kube.resource import Json

ORPHAN = f"{GROUP}/deletion-orphan"

# A config may set these, and OCM never substitutes them.
_RESERVED = (
    *("__NODE_PLACEMENT", "__REGISTRIES", "__INSTALL_NAMESPACE", "__PROXY"),
    "__RESOURCE_REQUIREMENTS",
)
# Go escapes these in JSON, and the hub's webhook measures the result.
_GO_ESCAPES = [(letter.encode(), 6 - len(letter.encode())) for letter in "<>&\u2028\u2029"]


class Marks(Enum):
    """What a work carries for the health gate. No mark restarts a pod."""

    NONE = auto()
    WORKLOADS = auto()  # as 0.2.0 marked works: only Deployments, DaemonSets and StatefulSets
    ALL = auto()


class Recipe(NamedTuple):
    """All that a rendering depends on, but for the cluster's name."""

    addon: str
    template: AddOnTemplate
    config: AddOnDeploymentConfig | None = None
    image_registries: str = ""  # the cluster's annotation
    configs_from: AddOnTemplate | None = None  # whose `manifestConfigs` apply
    marks: Marks = Marks.NONE

    @property
    def size(self) -> int:
        inputs = (self.template, self.config, self.configs_from)
        return sum(len(it.spec) for it in inputs if it) + len(self.image_registries)


class Manifest(NamedTuple):
    """Its body can be shared with other clusters, so it is never changed."""

    id: ManifestId
    body: Json
    digest: bytes
    size: int  # as the hub's webhook counts it
    decorated: bool = False
    named_by_config: bool = False  # a Namespace, which other add-ons may be given too
    warnings: Sequence[str] = ()

    @property
    def is_orphan(self) -> bool:
        return ORPHAN in (self.body["metadata"].get("annotations") or ())

    @property
    def is_hook(self) -> bool:
        return is_hook(self.id, self.body)


class Rendering(NamedTuple):
    manifests: Sequence[Manifest]  # in the template's order, without hooks and duplicates
    options: Json  # the rest of each deploy work's spec
    hooks: Sequence[Manifest]
    warnings: Sequence[str]


def render(recipe: Recipe, cluster: str) -> Rendering:
    """Raises `RenderError`."""
    renderer = _renderer(recipe)
    if isinstance(renderer, str):
        raise RenderError(renderer)
    return renderer.finish(cluster)


@lru_cache(maxsize=128)
def _renderer(recipe: Recipe) -> "_Renderer | str":
    """A refusal is cached too, or a bad template would be examined again for every cluster."""
    try:
        return _Renderer(recipe)
    except RenderError as error:
        return str(error)


class _Renderer:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._template = parsed(recipe.template)
        self._configured = (
            parsed(recipe.configs_from).manifest_configs if recipe.configs_from else []
        )
        config = self._config = read_config(recipe.config, recipe.image_registries)
        self._variables = {it.name: it.value for it in config.variables if it.name not in _RESERVED}
        self._credentials: dict[str, str] = {}
        if recipe.template.registrations is not None:
            path = self._variables.setdefault("HUB_KUBECONFIG", decorators.HUB_KUBECONFIG_PATH)
            self._credentials["HUB_KUBECONFIG"] = path
        own = self._template.manifest_configs
        self._warnings = [
            *lint.of_config(config),
            *lint.of_template(self._template),
            *lint.of_condition_rules(self._configured),
            *lint.of_manifest_configs(self._configured, own, config.namespace),
        ]
        self._shared = self._render(self._template.manifests, cluster=None)
        if config.ca_bundle:
            bundle = decorators.ca_config_map(recipe.addon, config)
            self._shared.append(_measured(identify(bundle), bundle))

    def finish(self, cluster: str) -> Rendering:
        everything = [it for it in self._render(self._shared, cluster) if isinstance(it, Manifest)]
        deployed = [it for it in everything if not it.is_hook]
        orphaning = orphans.rendered_orphaning(
            [it.id for it in deployed if it.is_orphan],
            [it.id for it in deployed if it.named_by_config],
            self._own_orphaning(cluster),
            self._config.namespace,
            self._template.plurals,
        )
        options = deploy_options(
            probed=[it.id for it in deployed if it.decorated],
            configured=self._configured,
            gated=[it.id for it in deployed if self._is_judged(it.id)],
            keep_rules=self._recipe.marks is Marks.ALL,
            orphaning=orphaning,
        )
        return Rendering(
            list({it.id: it for it in deployed}.values()),
            options,
            [it for it in everything if it.is_hook],
            [*self._warnings, *(warning for it in everything for warning in it.warnings)],
        )

    def _is_judged(self, manifest: ManifestId) -> bool:
        if self._recipe.marks is not Marks.ALL:
            return self._recipe.marks is Marks.WORKLOADS and rolls_out(manifest)
        ruled = health_rules(self._configured, manifest.resource)
        return bool(rolls_out(manifest) or is_job(manifest) or ruled)

    def _takes_digest(self, manifest: ManifestId) -> bool:
        """Under ignoreFields, a new annotation would have the agent overwrite those fields."""
        ignoring = self._recipe.marks is Marks.ALL and ignores_fields(
            self._configured, manifest.resource
        )
        return not (ignoring or is_job(manifest) or is_never_updated(manifest, self._configured))

    def _own_orphaning(self, cluster: str) -> Orphaning:
        """Its rules name objects as the manifests do, and so with the same variables."""
        orphaning = self._template.orphaning
        apply = Substitution(self._variables | self._built_in(cluster)).apply
        rules = (
            it._replace(namespace=apply(it.namespace), name=apply(it.name))
            for it in orphaning.rules
        )
        return orphaning._replace(rules=tuple(rules))

    def _built_in(self, cluster: str) -> dict[str, str]:
        built_in = {"CLUSTER_NAME": cluster}
        if self._config.namespace:
            built_in["INSTALL_NAMESPACE"] = self._config.namespace
        return built_in

    def _render(
        self, manifests: Sequence[RawManifest | Manifest], cluster: str | None
    ) -> list[RawManifest | Manifest]:
        """Without a cluster, those that need one stay raw."""
        result, size = [], 0
        for each in manifests:
            if isinstance(each, RawManifest) and (cluster or not _differs_by_cluster(each)):
                try:
                    each = self._manifest(each, cluster or "")
                except RenderError as error:
                    raise RenderError(f"{each.id}: {error}") from None
            size += each.size if isinstance(each, Manifest) else 0
            at_most(LARGEST_RENDERING, size, "the manifests render to {} bytes")
            result.append(each)
        return result

    def _manifest(self, raw: RawManifest, cluster: str) -> Manifest:
        recipe, config, built_in = self._recipe, self._config, self._built_in(cluster)
        body, warnings, decorated = raw.body, list[str](), False
        if raw.has_tags:
            substitution = Substitution(self._variables | built_in)
            body = _as_stored(substitution.apply(body))
            warnings += lint.of_tags(raw.id, substitution.unknown, raw.holds_secret)
        found = identify(body)
        warnings += lint.of_pods(found._replace(name=raw.id.name), body, recipe.addon, config)
        if decorators.is_decorated(found):
            try:
                body = typed(body, found.kind, dropped := list[str]())
            except WrongType as error:
                warnings.append(f"{raw.id} gets no decorators and no health check: {error}")
            else:
                registrations, decorated = recipe.template.registrations or (), True
                environment = self._credentials | built_in
                decorators.decorate(body, recipe.addon, registrations, environment, config)
                warnings += lint.of_fields(raw.id, dropped)
        if config.namespace:
            warnings += lint.of_subjects(raw.id, body, self._template.accounts, config.namespace)
            body = decorators.moved(body, config.namespace)
            found = identify(body)
        if self._is_judged(found) and self._takes_digest(found):
            body = _with_revision(body)
        named_by_config = orphans.is_namespace(found) and (
            bool(config.namespace) or found.name != raw.id.name.replace("{{CLUSTER_NAME}}", cluster)
        )
        return _measured(found, body)._replace(
            decorated=decorated, named_by_config=named_by_config, warnings=warnings
        )


def _differs_by_cluster(raw: RawManifest) -> bool:
    # A tag in its kind could make anything a workload, which gets the cluster's name as a variable.
    could_be_workload = decorators.is_decorated(raw.id) or "{{" in raw.id.kind + raw.id.api_version
    return raw.names_cluster or could_be_workload


def _as_stored(body: Json) -> Json:
    """The server tidies a manifest's metadata, and drops a name that a tag has left empty."""
    with suppress(WrongType):
        return body | {"metadata": typed(body.get("metadata"), "Metadata", [])}
    return body


def _with_revision(workload: Json) -> Json:
    """Annotate its own metadata. An annotation on the pod template would restart the pods."""
    metadata, revision = workload["metadata"], manifest_digest(canonical(workload)).hex()[:16]
    annotations = (metadata.get("annotations") or {}) | {REVISION: revision}
    return workload | {"metadata": metadata | {"annotations": annotations}}


def _measured(found: ManifestId, body: Json) -> Manifest:
    text = canonical(body)
    length = len(text) + sum(text.count(letter) * more for letter, more in _GO_ESCAPES) + len("\n")
    size = length + 1 + (length.bit_length() + 6) // 7  # with protobuf's tag and length
    at_most(LARGEST_WORK, size, "it renders to {} bytes")
    return Manifest(found, body, manifest_digest(text), size)
