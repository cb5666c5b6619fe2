{{- $fullname := include "ocm-async.fullname" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ocm-async.metadata" . | nindent 2 }}
{{- range include "ocm-async.roles" . | fromJson }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $account := .account | default (printf "%s/%s" $.Release.Namespace $fullname) }}
{{- /* With the release's namespace, since two releases of one name can share a cluster. */}}
{{- $name := list $fullname $.Release.Namespace (.account | replace "/" ":") | compact | join ":" }}
{{- $metadata := dict "name" $name "labels" (include "ocm-async.labels" $ | fromYaml) }}
{{- with .namespace }}
{{- $_ := set $metadata "namespace" . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    namespace: {{ dir $account | quote }}
    name: {{ base $account | quote }}
{{- end }}
