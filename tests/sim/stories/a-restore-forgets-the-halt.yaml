seed: 91
setup: {clusters: 5}
steps:
- {after: 1, action: push, nature: crashes}
- {after: 330, action: restore}
