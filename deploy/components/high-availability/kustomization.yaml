# A second replica that stands by with warm caches, on another node where there is one.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - disruption-budget.yaml
patches:
  - target: {kind: Deployment}
    patch: |-
      - op: replace
        path: /spec/replicas
        value: 2
      - op: add
        path: /spec/template/spec/topologySpreadConstraints
        value:
          - topologyKey: kubernetes.io/hostname
            maxSkew: 1
            whenUnsatisfiable: ScheduleAnyway
            labelSelector:
              matchLabels:
                app.kubernetes.io/name: ocm-async
