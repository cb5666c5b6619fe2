seed: 0
setup: {strategy: ProgressivePerGroup, max_failures: 1}
steps:
- {after: 330, action: push, nature: crashes}
