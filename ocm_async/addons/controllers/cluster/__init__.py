"""The reconciler of one add-on on one cluster.

`reconcile` runs the steps in order: `admission` gives the MCA its configs, `registration` binds its
roles, `deploy` writes its works and `hooks` runs its pre-delete hooks. One status patch ends it.

| Conditions | Owner |
| --- | --- |
| Configured, Progressing, RolloutStalled, Relapsed, UnhealthyBeforeRollout | `admission` |
| RegistrationApplied | `registration` |
| ManifestApplied, Available, HookManifestCompleted | `template` |
"""
