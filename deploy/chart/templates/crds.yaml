{{- /* Not in crds/, which no value can turn off and no upgrade brings up to date. */}}
{{- $paths := list }}
{{- if eq .Values.role "multicluster" }}
{{- range $path, $_ := .Files.Glob "files/multicluster-crds/*s.yaml" }}
{{- $paths = append $paths $path }}
{{- end }}
{{- end }}
{{- $chosen := include "ocm-async.controllers" . | fromJsonArray }}
{{- if ne (len $chosen) (without $chosen "addon-rollout" "addon-registration" "addon-template" "addon-csr" | len) }}
{{- range $path, $_ := .Files.Glob "generated/addon-crds/*s.yaml" }}
{{- $paths = append $paths $path }}
{{- end }}
{{- end }}
{{- $marks := dict "labels" (include "ocm-async.labels" . | fromYaml) "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- range $path := $paths }}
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
