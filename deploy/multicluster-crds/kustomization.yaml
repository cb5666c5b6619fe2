# Deleting a CRD deletes every object of its kind, and with them their ConfigMaps and Secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../chart/files/multicluster-crds
