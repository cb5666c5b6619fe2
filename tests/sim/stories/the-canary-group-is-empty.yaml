seed: 3
setup: {canaries: 1}
steps:
- {after: 370, action: relabel, cluster: c0}
- {after: 20, action: push, nature: crashes}
