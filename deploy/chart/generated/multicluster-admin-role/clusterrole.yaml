# What a managed cluster may do on the admin cluster. Bind it in each namespace that the cluster
# should follow: it can read every MultiClusterSecret there, wherever that is placed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ocm-async-multicluster-agent
rules:
  - apiGroups: [clusters.verrazzano.io]
    resources: [multiclusterconfigmaps, multiclustersecrets]
    verbs: [get, list, watch]
  - apiGroups: [clusters.verrazzano.io]
    resources: [multiclusterconfigmaps/status, multiclustersecrets/status]
    verbs: [update]
