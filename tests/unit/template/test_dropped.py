import pytest

from ocm_async.addons.render.caveats import dropped
from tests.unit.template.samples import config_map, manifest, rendering

CRD = manifest("CustomResourceDefinition", "logs.example.com", "apiextensions.k8s.io/v1", None)
CLAIM = manifest("PersistentVolumeClaim", "data")
STAYS = "It stays on the clusters, no longer managed."


@pytest.mark.parametrize(
    ("old", "new", "fate"),
    [
        (CRD, config_map(), "delete it with every object of its kind"),
        (manifest("Namespace", "logs", namespace=None), config_map(), STAYS),
        (CLAIM, manifest("PersistentVolumeClaim", "data", namespace="moved"), STAYS),
        (CLAIM, manifest("PersistentVolumeClaim", "renamed"), "delete it with its data"),
        (CLAIM, CLAIM, None),
        (config_map(), CLAIM, None),
    ],
)
def test_what_becomes_of_a_dropped_object(old, new, fate):
    found = list(dropped(rendering(old), rendering(new)))
    assert [it.endswith(fate) for it in found] == ([True] if fate else [])
