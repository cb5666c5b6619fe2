{{- with .Values.multicluster.adminKubeconfig }}
{{- $metadata := include "ocm-async.metadata" $ | fromYaml }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- set $metadata "name" (printf "%s-admin" $metadata.name) | toYaml | nindent 2 }}
data:
  admin-kubeconfig: {{ b64enc . | quote }}
{{- end }}
