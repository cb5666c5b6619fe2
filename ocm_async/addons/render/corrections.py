"""The ways in which the corrected rendering differs from OCM's. The renderer asks for each by name.

A template that needs none of them gives OCM's manifests, byte for byte.
"""

from enum import Enum


class Correction(Enum):
    """Each value says what the correction does."""

    EVERY_POD = "the config and the credentials reach every pod and init container"
    NODE_PLACEMENT = "nodeSelector and tolerations each apply without the other"
    MIRRORS = "a mirror's source matches whole segments of an image's name"
    ENVIRONMENT = "a variable or mount that a container has is not added again"
    BRACES = "spaces in a tag do not count, and text in braces stays"
    MOVE = "agentInstallNamespace moves only the agent's own namespaces, with their manifestConfigs"
    PROXY_CA = "the proxy's CA goes to the namespaces of the pods"
    MANIFEST_CONFIGS = "the manifestConfigs of the template in use apply"
    EXECUTOR = "the template's executor applies"
    HOSTING = "a manifest for the hosting cluster is refused"
    FIELDS = "a workload keeps unknown fields, and is refused if a field has the wrong type"
    CONFIG_DIGEST = "pods restart when a ConfigMap or Secret that they name changes"
    STATEFUL_SETS = "StatefulSets count towards Available"


Corrections = frozenset[Correction]

NO_CORRECTIONS: Corrections = frozenset()
ALL_CORRECTIONS: Corrections = frozenset(Correction)
