seed: 69
setup: {rollback: true}
steps:
- {after: 170, action: push, nature: good}
- {after: 0, action: refuse, seconds: 500, kind: ManifestWork}
