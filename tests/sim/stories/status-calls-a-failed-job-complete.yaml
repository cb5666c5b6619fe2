seed: 201
setup: {strategy: All}
steps:
- {after: 151, action: push, nature: fails-job}
