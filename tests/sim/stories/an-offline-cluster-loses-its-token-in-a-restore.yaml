seed: 21070
setup: {clusters: 5, strategy: ProgressivePerGroup, canaries: 2, at_a_time: 2, deadline: 420,
  workload: DaemonSet, inherited: takeover}
steps:
- {after: 20, action: push, nature: cuts-off}
- {after: 40, action: restore}
- {after: 2, action: restore}
- {after: 1, action: edit, nature: crashes}
- {after: 330, action: delay, seconds: 240, kind: ClusterManagementAddOn}
