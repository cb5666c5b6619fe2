import json
from dataclasses import replace

from ocm_async.addons.hub.rendering import exposure_for
from ocm_async.addons.hub.sources import ROLLOUTS
from ocm_async.addons.model import record as records
from ocm_async.addons.model.health import Exposure
from ocm_async.addons.model.outcome import soak_of
from ocm_async.addons.model.plan import Plan
from ocm_async.addons.model.progress import COMPLETED, Progress
from ocm_async.addons.model.revision import as_annotation, as_references
from ocm_async.addons.render.manifests import Marks
from ocm_async.apis.addon import GROUP
from ocm_async.apis.addon_configs import Config
from ocm_async.apis.meta import time_text
from ocm_async.apis.rollout import AddOnRollout, RolloutRecord
from ocm_async.apis.work import CONFIG_HASHES, EXPOSURE
from ocm_async.reports.snapshot import Snapshot
from tests.unit.template.samples import rendering, work
from tests.unit.template.test_health import ADDON, AGENT, gated, pods
from tests.unit.template.test_render import AGENT as IDENTIFIER


def test_what_a_rollback_has_not_mended_is_no_baseline():
    v1, v3 = ({Config(group=GROUP, resource="addontemplates", name=n).id: n} for n in ("v1", "v3"))
    caches = Snapshot()
    spec = records.with_found(RolloutRecord(), "", v1, 1e9)
    caches.cached(ROLLOUTS).put(
        AddOnRollout(name="hello").key, AddOnRollout(name="hello", spec=spec)
    )
    back = Exposure(at=time_text(1e9 + 900), baseline={"Deployment agents/agent": (2, 2)})
    stored = replace(
        gated(AGENT, pods(2, 2, 0)),
        name="addon-hello-deploy-0",
        namespace="east",
        annotations={
            EXPOSURE: back.model_dump_json(),
            CONFIG_HASHES: json.dumps(as_annotation(v1)),
        },
    )
    addon = replace(ADDON, config_references=as_references(v3, ()))
    found = Exposure.model_validate_json(
        exposure_for(addon, [stored], Marks.ALL, caches, 1e9 + 920)
    )
    assert found.baseline == back.baseline


def test_a_workload_whose_reports_name_no_version_soaks_for_a_minute():
    ignoring = {"serverSideApply": {"ignoreFields": [{"condition": "OnSpokeChange"}]}}
    configs = [{"resourceIdentifier": IDENTIFIER, "updateStrategy": ignoring}]
    plain, blind = (work(rendering(AGENT, configs=it, gated=True)) for it in (None, configs))
    plan = Plan(placement=None, desired={})

    assert [soak_of(plan, Progress(COMPLETED, None, [it])) for it in (plain, blind)] == [0, 60]
