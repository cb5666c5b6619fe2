{{- if eq .Values.role "multicluster" }}
{{- /* Not in crds/, which no value can turn off and no upgrade brings up to date. */}}
{{- $marks := dict "labels" (include "ocm-async.labels" . | fromYaml) "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- range $path, $_ := .Files.Glob "files/multicluster-crds/*s.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $wanted := or $.Values.multicluster.crds (eq $crd.spec.group "ocm-async.io") }}
{{- /* Helm refuses to install an object that another release, or nobody, owns. */}}
{{- $stored := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $stored }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $stored }}
{{- if and $wanted (or (not $stored) (and (eq $name $.Release.Name) (eq $namespace $.Release.Namespace))) }}
---
{{ merge $crd (dict "metadata" $marks) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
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
