apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ocm-async-addon-manager
nameSuffix: -addon-manager
resources:
  - ../../base
  - roles.yaml
  - ../../chart/generated/addon-crds
configMapGenerator:
  - name: ocm-async-settings
    envs: [settings.env]
patches:
  # Sized for 35,000 add-ons; see docs/reference/performance.md.
  - target: {kind: Deployment}
    patch: |-
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value:
          requests: {cpu: 300m, memory: 384Mi}
          limits: {memory: 1Gi}
