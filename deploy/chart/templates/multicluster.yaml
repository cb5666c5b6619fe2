{{- if eq .Values.role "multicluster" }}
{{- $labels := dict "labels" (include "ocm-async.labels" . | fromYaml) }}
{{- if .Values.multicluster.crds }}
{{- /* Not in crds/, which no value can turn off and no upgrade brings up to date. */}}
{{- $keep := dict "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- range $path, $_ := .Files.Glob "generated/multicluster-crds/*.yaml" }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" $labels) (dict "metadata" $keep) | toYaml }}
{{- end }}
{{- end }}
{{- if .Values.multicluster.adminRole }}
---
{{ merge (.Files.Get "generated/multicluster-admin-role/clusterrole.yaml" | fromYaml) (dict "metadata" $labels) | toYaml }}
{{- end }}
{{- end }}
