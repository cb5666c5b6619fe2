# Written by `make roles` from settings.env and the controllers' declared rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ocm-async}
rules:
- apiGroups: ['']
  resources: [configmaps]
  verbs: [create, delete, get, list, patch, watch]
- apiGroups: ['']
  resources: [events]
  verbs: [create, patch]
- apiGroups: ['']
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: ['']
  resources: [secrets]
  verbs: [create, delete, get, list, patch, watch]
- apiGroups: [clusters.verrazzano.io]
  resources: [multiclusterconfigmaps]
  verbs: [create, delete, get, list, patch, watch]
- apiGroups: [clusters.verrazzano.io]
  resources: [multiclusterconfigmaps/status]
  verbs: [patch]
- apiGroups: [clusters.verrazzano.io]
  resources: [multiclustersecrets]
  verbs: [create, delete, get, list, patch, watch]
- apiGroups: [clusters.verrazzano.io]
  resources: [multiclustersecrets/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ocm-async}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [ocm-async-multicluster]
  verbs: [get, update]
