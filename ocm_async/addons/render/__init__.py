"""Turn an AddOnTemplate and its config into one cluster's ManifestWorks. It is pure.

`renderer` renders, `split` shares the manifests among works, and `changes` compares those with the
stored works by their digests. Without `corrections`, the manifests are the very ones that OCM's
manager writes (pkg/addon/templateagent), so that a takeover restarts no agent.
"""
