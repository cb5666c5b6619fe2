# Narrows the PodMonitor and the alerts to the namespace that they are in.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: scrape-own-namespace
target: {kind: PodMonitor}
patch: '[{"op": "remove", "path": "/spec/namespaceSelector"}]'
---
apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: alert-on-own-namespace
replacements:
  - source: {kind: PrometheusRule, fieldPath: metadata.namespace}
    targets:
      # The first quoted text of each query, and the third where it has a second such selector.
      - select: {kind: PrometheusRule}
        fieldPaths: [spec.groups.0.rules.*.expr]
        options: {delimiter: '"', index: 1}
      - select: {kind: PrometheusRule}
        fieldPaths:
          - spec.groups.0.rules.[alert=OcmAsyncDown].expr
          - spec.groups.0.rules.[alert=OcmAsyncWriteFight].expr
        options: {delimiter: '"', index: 5}
