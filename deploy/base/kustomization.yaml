# Not for use alone: an overlay adds the settings and the roles.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - account.yaml
  - deployment.yaml
