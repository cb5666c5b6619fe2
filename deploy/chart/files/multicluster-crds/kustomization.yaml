# A chart can read only its own folder, so kustomize takes these files from here too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - multiclusterconfigmaps.yaml
  - multiclustersecrets.yaml
  - deliveries.yaml
