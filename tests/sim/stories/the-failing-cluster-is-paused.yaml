seed: 62
setup: {}
steps:
- {after: 480, action: push, nature: crashes}
- {after: 10, action: pause, cluster: c0, seconds: 500}
