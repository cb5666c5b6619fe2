# One copy for every overlay of a cluster, if Prometheus looks in `monitoring` and may scrape any
# namespace. Otherwise, as on OpenShift and with kube-prometheus, apply the overlay's own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: monitoring
resources:
  - base
  - ../chart/files/dashboard
