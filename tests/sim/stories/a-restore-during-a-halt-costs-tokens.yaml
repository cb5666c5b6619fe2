seed: 51
setup: {canaries: 1}
steps:
- {after: 3, action: push, nature: crashes}
- {after: 372, action: restore}
