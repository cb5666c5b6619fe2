"""A work's spec but for its manifests: what to report, how to update, and what to leave behind."""

from collections.abc import Sequence

from ocm_async.addons.model.health import feedback_rule
from ocm_async.apis.base.record import OUR_PREFIX
from ocm_async.apis.work_spec import ManifestId, Orphaning, ResourceId, resource_id
from ocm_async.kube.resource import Json

JOB_FAILED = f"{OUR_PREFIX}failed"

_WELL_KNOWN = {"type": "WellKnownStatus"}
# The well-known status of a Job does not tell a failed one from one that is running.
_FAILURE = {
    "type": "JSONPaths",
    "jsonPaths": [{"name": JOB_FAILED, "path": '.status.conditions[?(@.type=="Failed")].status'}],
}
# The agent knows no well-known status of a StatefulSet, so we ask for a Deployment's values.
_REPLICAS = {
    "type": "JSONPaths",
    "jsonPaths": [
        {"name": "ReadyReplicas", "path": ".status.readyReplicas"},
        {"name": "Replicas", "path": ".spec.replicas"},
    ],
}


def laid_over(defaults: Sequence[Json], own: Sequence[Json]) -> Sequence[Json]:
    """Merge two templates' manifestConfigs. For each field, the agent takes the first entry."""
    if own == defaults:
        return own
    below = {resource_id(it["resourceIdentifier"]): it for it in reversed(defaults)}
    merged = [below.pop(resource_id(it["resourceIdentifier"]), {}) | it for it in own]
    return [*merged, *(it for it in defaults if resource_id(it["resourceIdentifier"]) in below)]


def deploy_options(
    probed: Sequence[ManifestId],
    configured: Sequence[Json],
    gated: Sequence[ManifestId],
    orphaning: Orphaning,
    keep_rules: bool,
) -> Json:
    """`configured` is a template's `manifestConfigs`. Every work of an add-on gets the same.

    OCM drops the conditionRules of a workload that it probes, unless we `keep_rules`.
    """
    configs = [
        _config(it.resource, _REPLICAS if it.kind == "StatefulSet" else _WELL_KNOWN)
        for it in probed
    ]
    positions = {each.resource: place for place, each in reversed(list(enumerate(probed)))}
    for config in configured:
        target = resource_id(config["resourceIdentifier"])
        if (place := positions.setdefault(target, len(configs))) == len(configs):
            configs.append(config)
        else:
            configs[place] = _merged(configs[place], config)
            if keep_rules and config.get("conditionRules"):
                configs[place].setdefault("conditionRules", config["conditionRules"])
    for each in gated:
        _ask(configs, each.resource, feedback_rule(each))
    options: Json = {"manifestConfigs": configs} if configs else {}
    if delete_option := orphaning.delete_option():
        options["deleteOption"] = delete_option
    return options


def hook_options(hooks: Sequence[ManifestId], *, ask_for_failure: bool) -> Json:
    configs = [
        _config(it.resource, _WELL_KNOWN, *[_FAILURE] * (ask_for_failure and it.kind == "Job"))
        for it in hooks
    ]
    return {"manifestConfigs": configs}


def is_never_updated(manifest: ManifestId, configured: Sequence[Json]) -> bool:
    """Whether the work agent is told to leave this object as it finds it."""
    return any(
        (config.get("updateStrategy") or {}).get("type") in ("CreateOnly", "ReadOnly")
        and _covers(config, manifest.resource)
        for config in configured
    )


def _ask(configs: list[Json], target: ResourceId, rule: Json) -> None:
    """The agent follows only the first entry that covers an object and has feedback rules."""
    for place, config in enumerate(configs):
        if config.get("feedbackRules") and _covers(config, target):
            configs[place] = _merged(config, _config(target, rule))
            return
    configs.append(_config(target, rule))


def _covers(config: Json, target: ResourceId) -> bool:
    return target.matches(resource_id(config["resourceIdentifier"]))


def _config(target: ResourceId, *rules: Json) -> Json:
    return {"resourceIdentifier": target._asdict(), "feedbackRules": list(rules)}


def _merged(config: Json, other: Json) -> Json:
    """Only the feedback rules and the update strategy are taken from `other`."""
    rules = list(config.get("feedbackRules") or ())
    for rule in other.get("feedbackRules") or ():
        if rule["type"] == "JSONPaths":
            lists = (it.get("jsonPaths") or () for it in rules if it["type"] == "JSONPaths")
            known = {path["name"] for each in lists for path in each}
            if paths := [it for it in rule.get("jsonPaths") or () if it["name"] not in known]:
                rules.append(rule | {"jsonPaths": paths})
        elif not any(it["type"] == rule["type"] for it in rules):
            rules.append(rule)
    taken = {"feedbackRules": rules, "updateStrategy": other.get("updateStrategy")}
    return config | {key: value for key, value in taken.items() if value}
