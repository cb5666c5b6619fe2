apiVersion: v1
kind: ServiceAccount
metadata:
  name: ocm-async
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ocm-async
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ocm-async
subjects:
  - kind: ServiceAccount
    name: ocm-async
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ocm-async
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ocm-async
subjects:
  - kind: ServiceAccount
    name: ocm-async
