# kube-prometheus may look for pods only in the namespaces that let it. OpenShift needs no role.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ocm-async-prometheus
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ocm-async-prometheus
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ocm-async-prometheus}
subjects:
  - {kind: ServiceAccount, namespace: monitoring, name: prometheus-k8s}
