breaks: status
seed: 201
setup: {}
steps:
- {after: 151, action: push, nature: fails-job}
