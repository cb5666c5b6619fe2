# Which controllers run, and so which rights are granted:
#   addon-manager  on a hub, in the place of Open Cluster Management's add-on manager
#   hub            on a hub, beside that manager
#   managed        on a cluster with a Klusterlet
#   multicluster   on each cluster that shares ConfigMaps or Secrets
role: addon-manager

image:
  # Required, since no image is published. Build one from the Containerfile.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []  # as in a pod: [{name: registry}]

# Log what would change, but write nothing. The rights stay, so that `ocm-async check` tests them.
dryRun: false

# Any flag of `ocm-async run`, without its dashes. The rights follow those that change them:
# controllers, namespace, lease-name, source-namespace, manager-account, cluster-name,
# admin-kubeconfig, admin-kubeconfig-secret and create-namespaces.
flags: {}
#  workers: 64
#  controllers: -addon-owner  # the role's without this one; names with no dash replace the role's

# From 2 on, the others stand by with warm caches. They are spread over nodes, with a disruption budget.
replicas: 1

# Default on a hub: 300m and 384Mi requested, and a limit of 1Gi. Elsewhere: 20m, 128Mi and 512Mi.
# Set no CPU limit: throttling would delay the renewal of the Lease.
resources: {}

nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# For a proxy's variables, or a file that a flag names.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  alerts: false  # on the release's namespace
  # Where your team reads this repository's docs folder, such as
  # https://git.example.com/ocm-async/blob/main/docs. Each alert then gets a runbook_url.
  docsUrl: ""
  # A ConfigMap for Grafana's sidecar. It covers every release of a cluster, so turn it on in one.
  dashboard: false
  # Those by which your Prometheus selects PodMonitors and rules.
  labels: {}

# Only for the role multicluster.
multicluster:
  # Install the CRDs of MultiClusterConfigMap and MultiClusterSecret. A CRD that is there already, and
  # that this release did not install, is left as it is. An uninstall never deletes one.
  crds: true
  # On a managed cluster: what `ocm-async cluster add` printed. Give it with --set-file, and set
  # flags.cluster-name.
  adminKubeconfig: ""
