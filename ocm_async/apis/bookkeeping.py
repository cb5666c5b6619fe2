"""The labels and annotations by which kubectl, Argo CD, Flux and Helm know their own objects.

A copy must not inherit them. The tool would take it for an object that it once applied, and prune
it. And kubectl's annotation repeats the whole source, with a password that may since have changed.
"""

from collections.abc import Mapping

# With their subdomains, such as meta.helm.sh and kustomize.toolkit.fluxcd.io.
_DOMAINS = (
    ".kubectl.kubernetes.io",
    ".applyset.kubernetes.io",
    ".argocd.argoproj.io",
    ".fluxcd.io",
    ".helm.sh",
)
_KEYS = (
    "kubernetes.io/change-cause",  # the command line, from `kubectl --record`
    "app.kubernetes.io/instance",  # Argo CD's tracking label, the default before its version 3
    "app.kubernetes.io/managed-by",
)


def without_bookkeeping(marks: Mapping[str, str]) -> dict[str, str]:
    return {
        key: value
        for key, value in marks.items()
        if key not in _KEYS and not f".{key.rpartition('/')[0]}".endswith(_DOMAINS)
    }
