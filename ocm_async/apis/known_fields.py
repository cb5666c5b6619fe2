"""The fields that we know in the specs of OCM's add-on kinds.

A newer hub may store others. Its own manager would act on those, so we never pass over one in
silence. A field's own fields follow it in braces, and one without braces may hold anything.
"""

import re
from collections.abc import Iterator
from typing import Any

from ocm_async.kube.resource import Json

_Tree = dict[str, "_Tree"]

_TIMES = "maxFailures minSuccessTime progressDeadline"
_GROUPS = "mandatoryDecisionGroups{groupIndex groupName}"
_SPECS = {
    "AddOnTemplate": """
        addonName
        agentSpec{
            workload{manifests}
            executor{subject{type serviceAccount{namespace name}}}
            deleteOption{propagationPolicy ttlSecondsAfterFinished
                selectivelyOrphans{orphaningRules{group resource namespace name}}}
            manifestConfigs{resourceIdentifier{group resource namespace name} feedbackScrapeType
                feedbackRules{type jsonPaths{name path version}}
                conditionRules{type condition celExpressions message messageExpression}
                updateStrategy{type serverSideApply{force fieldManager
                    ignoreFields{condition jsonPaths jsonPointers jqPathExpressions}}}}}
        registration{type
            kubeClient{hubPermissions{type currentCluster{clusterRoleName}
                singleNamespace{namespace roleRef{apiGroup kind name}}}}
            customSigner{signerName signingCA{namespace name}
                subject{user groups organizationUnit}}}""",
    "AddOnDeploymentConfig": """
        agentInstallNamespace customizedVariables{name value} registries{source mirror}
        nodePlacement{nodeSelector tolerations{key operator value effect tolerationSeconds}}
        proxyConfig{httpProxy httpsProxy noProxy caBundle}
        resourceRequirements{containerID resources{limits requests claims{name request}}}
        replicaConfigs{workloadID replicas}""",
    # Both API versions. Nothing is done with the first two fields.
    "ClusterManagementAddOn": f"""
        addOnMeta addOnConfiguration
        supportedConfigs{{group resource defaultConfig{{namespace name}}}}
        defaultConfigs{{group resource namespace name defaultConfig{{namespace name}}}}
        installStrategy{{type placements{{namespace name configs{{group resource namespace name}}
            rolloutStrategy{{type all{{{_TIMES}}} progressivePerGroup{{{_TIMES} {_GROUPS}}}
                progressive{{{_TIMES} {_GROUPS} maxConcurrency}}}}}}}}""",
}
_MOST_FIELDS = 10


def unknown_fields(kind: str, body: Json) -> list[str]:
    """Return the paths of those that have a value, such as `spec.nodePlacement.affinity`."""
    return list(dict.fromkeys(_unknown(body.get("spec"), KNOWN[kind], "spec")))[:_MOST_FIELDS]


def _unknown(value: Any, known: _Tree, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _unknown(item, known, path)
    elif isinstance(value, dict) and known:
        for name, item in value.items():
            if name in known:
                yield from _unknown(item, known[name], f"{path}.{name}")
            elif item not in (None, "", [], {}):
                yield f"{path}.{name[:64]}"


def _tree(words: Iterator[str]) -> _Tree:
    tree: _Tree = {}
    while (word := next(words, "}")) != "}":
        tree[word.rstrip("{")] = _tree(words) if word.endswith("{") else {}
    return tree


KNOWN = {kind: _tree(iter(re.findall(r"\w+\{?|\}", text))) for kind, text in _SPECS.items()}
