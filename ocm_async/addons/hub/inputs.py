"""Choose the template and the config that a cluster is deployed from.

Of several AddOnDeploymentConfigs only one counts: the first, or since OCM 1.4 the last. Works keep
the one that they were made from, so that neither a takeover nor a new hub restarts an agent.
"""

from contextlib import suppress

from ocm_async.addons.hub.configs import Inputs, deployment_configs, inputs_with
from ocm_async.addons.hub.rendering import BAD_INPUT, exposure_for, recipe_of
from ocm_async.addons.hub.sources import is_ocm_1_4, record_of
from ocm_async.addons.hub.works import works_of
from ocm_async.addons.model.record import revision_of
from ocm_async.addons.model.revision import hashes_in
from ocm_async.addons.render.changes import changes_for
from ocm_async.addons.render.manifests import Recipe
from ocm_async.addons.render.renderer import render
from ocm_async.addons.render.works import up_to_date
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.rollout import FIRST, LAST
from ocm_async.runtime import Caches


def inputs_of(addon: ManagedClusterAddOn, caches: Caches, latest: bool = False) -> Inputs | None:
    """Return None if the MCA has been given no template.

    They are as the cluster was admitted to them. With `latest`, they are as their objects are now.
    """
    counting = FIRST
    if len(deployment_configs(addon)) > 1:
        revision = revision_of(
            record_of(addon.name, caches), hashes_in(addon.config_references), addon
        )
        recorded = revision.counting_config if revision else ""
        counting = shown_by_works(addon, caches) or recorded or on_this_hub(caches)
    return inputs_with(addon, caches, counting == LAST, latest)


def on_this_hub(caches: Caches) -> str:
    return LAST if is_ocm_1_4(caches) else FIRST


def shown_by_works(addon: ManagedClusterAddOn, caches: Caches) -> str:
    """Return which config gives the works as they are stored, if just one does."""
    matching = []
    for counting in (FIRST, LAST):
        with suppress(*BAD_INPUT):
            works, inputs = works_of(addon, caches), inputs_with(addon, caches, counting == LAST)
            if inputs and up_to_date(addon, works):
                recipe = recipe_of(addon, inputs, works, caches)
                exposure = exposure_for(addon, works, recipe.marks, caches, 0)
                changes = changes_for(addon, render(recipe, addon.namespace), works, None, exposure)
                matching += [] if changes.differing else [counting]
    return matching[0] if len(matching) == 1 else ""


def edited_recipe(addon: ManagedClusterAddOn, recipe: Recipe, caches: Caches) -> Recipe | None:
    """Return the recipe with its configs as they are now, if one has been edited in place."""
    with suppress(*BAD_INPUT):
        if (latest := inputs_of(addon, caches, latest=True)) and not latest.admitted:
            return recipe._replace(template=latest.template, config=latest.config)
    return None
