seed: 1
setup: {canaries: 1, rollback: true, soak: 120, replicas: 2, tolerations: false}
steps:
- {after: 1, action: push, nature: good}
- {after: 10, action: kill}
- {after: 150, action: freeze, seconds: 30}
- {after: 150, action: misconfigure, seconds: 240}
- {after: 330, action: disconnect, cluster: c1, seconds: 900}
