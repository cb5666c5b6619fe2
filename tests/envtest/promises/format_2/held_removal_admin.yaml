# The admin cluster: n0 is placed on east. n1 and n2 have been deleted.
apiVersion: clusters.verrazzano.io/v1alpha1
kind: MultiClusterSecret
metadata: {generation: 1, name: n0, namespace: shop, uid: 4704826c-19da-43fe-8851-6013f00a50c6}
spec:
  placement:
    clusters:
    - {name: east}
  template:
    stringData: {k: v1}
status:
  clusters:
  - {lastUpdateTime: '2026-12-30T00:15:52Z', message: Secret created, name: east, state: Succeeded}
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:52Z', status: 'False', type: DeployPending}
  - {lastTransitionTime: '2026-12-30T00:15:52Z', message: Secret created, status: 'True', type: DeployComplete}
  state: Succeeded
