apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ocm-async
spec:
  jobLabel: app.kubernetes.io/name  # gives job="ocm-async", which the alerts and dashboard select
  namespaceSelector:
    matchNames: [ocm-async-hub, ocm-async-addon-manager, ocm-async-managed, ocm-async-multicluster]
  selector:
    matchLabels:
      app.kubernetes.io/name: ocm-async
  podMetricsEndpoints:
    - port: http
