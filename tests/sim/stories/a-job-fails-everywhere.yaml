seed: 21
setup: {}
steps:
- {after: 1, action: push, nature: fails-job}
