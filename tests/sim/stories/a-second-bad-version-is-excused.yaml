seed: 115
setup: {}
steps:
- {after: 41, action: push, nature: crashes}
- {after: 342, action: push, nature: crashes}
