apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ocm-async
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: ocm-async
