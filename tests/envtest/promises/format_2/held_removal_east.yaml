# The managed cluster east, whose agent holds the removal of n1 and n2.
apiVersion: clusters.verrazzano.io/v1alpha1
kind: MultiClusterSecret
metadata:
  annotations: {ocm-async.io/uninstall-brake: '{"serial":1,"batches":[{"code":"ce9e403d31","members":"2dfefe14c47b,ac78c183b952"}]}'}
  finalizers: [multiclustersecret.verrazzano.io]
  generation: 1
  labels: {ocm-async.io/copy: 'true'}
  name: n0
  namespace: shop
  uid: d60ce2e9-439a-4777-a0b2-d03f8cf7d3d6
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
  - {lastTransitionTime: '2026-12-30T00:15:52Z', message: Secret created, status: 'True', type: DeployComplete}
  state: Succeeded
---
apiVersion: clusters.verrazzano.io/v1alpha1
kind: MultiClusterSecret
metadata:
  finalizers: [multiclustersecret.verrazzano.io]
  generation: 1
  labels: {ocm-async.io/copy: 'true'}
  name: n1
  namespace: shop
  uid: 39d876ab-8c07-4f1b-b242-2dfefe14c47b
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
  - {lastTransitionTime: '2026-12-30T00:15:52Z', message: Secret created, status: 'True', type: DeployComplete}
  state: Succeeded
---
apiVersion: clusters.verrazzano.io/v1alpha1
kind: MultiClusterSecret
metadata:
  finalizers: [multiclustersecret.verrazzano.io]
  generation: 1
  labels: {ocm-async.io/copy: 'true'}
  name: n2
  namespace: shop
  uid: a4faeca9-b2d4-4fc7-af9c-ac78c183b952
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
  - {lastTransitionTime: '2026-12-30T00:15:52Z', message: Secret created, status: 'True', type: DeployComplete}
  state: Succeeded
---
apiVersion: v1
kind: Secret
metadata:
  name: n0
  namespace: shop
  uid: d92dec2a-944f-48b0-8e7b-543339053305
  labels: {verrazzano-managed: 'true'}
  annotations: {ocm-async.io/applied: '{"cluster":"east","labels":["verrazzano-managed"],"annotations":[]}'}
  ownerReferences:
  - {apiVersion: clusters.verrazzano.io/v1alpha1, kind: MultiClusterSecret, name: n0, uid: d60ce2e9-439a-4777-a0b2-d03f8cf7d3d6,
    controller: true}
data: {k: djE=}
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  name: n1
  namespace: shop
  uid: 61fe9643-8328-499a-9b95-45068b696746
  labels: {verrazzano-managed: 'true'}
  annotations: {ocm-async.io/applied: '{"cluster":"east","labels":["verrazzano-managed"],"annotations":[]}'}
  ownerReferences:
  - {apiVersion: clusters.verrazzano.io/v1alpha1, kind: MultiClusterSecret, name: n1, uid: 39d876ab-8c07-4f1b-b242-2dfefe14c47b,
    controller: true}
data: {k: djE=}
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  name: n2
  namespace: shop
  uid: 369a98a6-ec8a-4ad6-9f91-c482ac94c986
  labels: {verrazzano-managed: 'true'}
  annotations: {ocm-async.io/applied: '{"cluster":"east","labels":["verrazzano-managed"],"annotations":[]}'}
  ownerReferences:
  - {apiVersion: clusters.verrazzano.io/v1alpha1, kind: MultiClusterSecret, name: n2, uid: a4faeca9-b2d4-4fc7-af9c-ac78c183b952,
    controller: true}
data: {k: djE=}
type: Opaque
