seed: 85
setup: {rollback: true}
steps:
- {after: 330, action: push, nature: good}
- {after: 2, action: scale, cluster: c0}
