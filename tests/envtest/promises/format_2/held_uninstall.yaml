# c5 went under an approval in advance, which is spent. The brake holds c4 and c2, in two batches.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c0, uid: cc1d2a59-45ac-46be-8022-49f287610139}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c1, uid: da89332a-2610-45fc-b89c-cc0d4a13de14}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c2, uid: 1764ed5d-a7e8-42e3-ba5b-8c1c2ec256da}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c3, uid: be8972d2-0589-425c-8413-033022a0acde}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c4, uid: 9cfc0a07-0a68-4b7a-8fad-2d2991092d3f}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c5, uid: 4b5b8797-739e-41ec-baa7-3854cd27e600}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {generation: 1, name: all, namespace: default, uid: 908a51a3-a129-49d7-afcf-1acd80ca8541}
spec: {scoreRateLimit: 1m, sortBy: ClusterName}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  generation: 1
  labels: {cluster.open-cluster-management.io/decision-group-index: '0', cluster.open-cluster-management.io/placement: all}
  name: all-decision-1
  namespace: default
  uid: 8af36daf-2a3e-4c24-b19c-d9f884ef0cfb
status:
  decisions:
  - {clusterName: c0, reason: ''}
  - {clusterName: c1, reason: ''}
  - {clusterName: c3, reason: ''}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ClusterManagementAddOn
metadata:
  annotations: {ocm-async.io/approve-uninstall: up-to-1-until-2999-01-01}
  generation: 1
  name: logs
  uid: f83e3d10-0545-4972-96b8-b13ebc7e5583
spec:
  installStrategy:
    placements:
    - name: all
      namespace: default
      rolloutStrategy: {type: All}
    type: Placements
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ManagedClusterAddOn
metadata:
  annotations: {ocm-async.io/uninstall-brake: '{"serial":5,"batches":[{"code":"7f9416381a","members":"d0d5b5281459"},{"code":"d82bff59e7","members":"0be575bc5bc9"}],"waves":[{"at":1798589736.953,"members":"a7e778062377"}],"allowances":{"up-to-1-until-2999-01-01":{"at":1798589736.953,"until":32472144000.0,"left":0}}}'}
  generation: 1
  name: logs
  namespace: c0
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ClusterManagementAddOn,
    name: logs, uid: f83e3d10-0545-4972-96b8-b13ebc7e5583}
  uid: 73d3b176-5840-4f6e-956b-3ad8429acc76
spec: {installNamespace: open-cluster-management-agent-addon}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ManagedClusterAddOn
metadata:
  generation: 1
  name: logs
  namespace: c1
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ClusterManagementAddOn,
    name: logs, uid: f83e3d10-0545-4972-96b8-b13ebc7e5583}
  uid: 2ad93527-60e5-4105-8e6b-a3cbeee6a7e6
spec: {installNamespace: open-cluster-management-agent-addon}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ManagedClusterAddOn
metadata:
  generation: 1
  name: logs
  namespace: c2
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ClusterManagementAddOn,
    name: logs, uid: f83e3d10-0545-4972-96b8-b13ebc7e5583}
  uid: f814adc7-697a-4472-b611-0be575bc5bc9
spec: {installNamespace: open-cluster-management-agent-addon}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ManagedClusterAddOn
metadata:
  generation: 1
  name: logs
  namespace: c3
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ClusterManagementAddOn,
    name: logs, uid: f83e3d10-0545-4972-96b8-b13ebc7e5583}
  uid: 9cc40880-446f-47cd-8bf8-b8a51a437f4a
spec: {installNamespace: open-cluster-management-agent-addon}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ManagedClusterAddOn
metadata:
  generation: 1
  name: logs
  namespace: c4
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ClusterManagementAddOn,
    name: logs, uid: f83e3d10-0545-4972-96b8-b13ebc7e5583}
  uid: 5701d7a7-7497-47a0-9dd4-d0d5b5281459
spec: {installNamespace: open-cluster-management-agent-addon}
