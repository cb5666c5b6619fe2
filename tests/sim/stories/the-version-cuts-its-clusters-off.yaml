seed: 23
setup: {}
steps:
- {after: 1, action: push, nature: cuts-off}
