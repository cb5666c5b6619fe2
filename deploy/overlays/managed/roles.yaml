# Written by `make roles` from settings.env and the controllers' declared rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ocm-async}
rules:
- apiGroups: ['']
  resources: [configmaps]
  verbs: [create]
- apiGroups: ['']
  resources: [configmaps]
  resourceNames: [ocm-tls-profile]
  verbs: [delete, get, list, patch, watch]
- apiGroups: ['']
  resources: [events]
  verbs: [create, patch]
- apiGroups: ['']
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: ['']
  resources: [secrets]
  verbs: [create]
- apiGroups: ['']
  resources: [secrets]
  resourceNames: [bootstrap-hub-kubeconfig, external-managed-kubeconfig, hub-kubeconfig-secret]
  verbs: [get, list, watch]
- apiGroups: ['']
  resources: [secrets]
  resourceNames: [open-cluster-management-image-pull-credentials]
  verbs: [delete, get, list, patch, watch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch]
- apiGroups: [operator.open-cluster-management.io]
  resources: [klusterlets]
  verbs: [get, list, watch]
- apiGroups: [operator.open-cluster-management.io]
  resources: [klusterlets/status]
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
  resourceNames: [ocm-async-managed]
  verbs: [get, update]
