seed: 1
setup: {canaries: 1, rollback: true, replicas: 2}
steps:
- {after: 1, action: push, nature: crashes}
- {after: 40, action: kill}
