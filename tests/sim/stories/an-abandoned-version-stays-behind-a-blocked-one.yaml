seed: 10554
setup: {clusters: 6, strategy: ProgressivePerGroup, canaries: 1, at_a_time: 2, deadline: 420,
  soak: 120, rollback: true, tolerations: false, workload: DaemonSet, replicas: 2,
  inherited: hand-back}
steps:
- {after: 20, action: push, nature: cuts-off}
- {after: 40, action: relabel, cluster: c0}
- {after: 330, action: push, nature: crashes}
- {after: 330, action: lag, cluster: c4, seconds: 500}
