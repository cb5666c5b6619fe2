seed: 44
setup: {rollback: true}
steps:
- {after: 301, action: edit, nature: crashes}
