# Needs the Prometheus Operator. One copy covers every overlay of a cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: monitoring
resources:
  - pod-monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: ocm-async-dashboard
    files: [ocm-async.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
