seed: 60
setup: {canaries: 1}
steps:
- {after: 331, action: push, nature: good}
- {after: 2, action: relabel, cluster: c0}
