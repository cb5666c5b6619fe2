seed: 80
setup: {}
steps:
- {after: 10, action: mislead, seconds: 240, kind: ManagedClusterAddOn}
- {after: 1, action: push, nature: good}
