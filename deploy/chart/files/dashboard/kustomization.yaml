# A chart can read only its own folder, so kustomize takes these files from here too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: ocm-async-dashboard
    files: [ocm-async.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
