# Not for use alone: the folders beside it choose the namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pod-monitor.yaml
  - ../../chart/files/alerts
