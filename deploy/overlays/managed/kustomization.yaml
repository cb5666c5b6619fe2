apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ocm-async-managed
nameSuffix: -managed
resources:
  - ../../base
  - roles.yaml
configMapGenerator:
  - name: ocm-async-settings
    envs: [settings.env]
