{{- define "ocm-async.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-ocm-async" .Release.Name) (contains "ocm-async" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "ocm-async.selector" -}}
app.kubernetes.io/name: ocm-async
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "ocm-async.labels" -}}
{{ include "ocm-async.selector" . }}
app.kubernetes.io/component: {{ .Values.role }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The metadata of most objects. */}}
{{- define "ocm-async.metadata" -}}
name: {{ include "ocm-async.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ocm-async.labels" . | nindent 2 }}
{{- end -}}

{{/* The operator's flags, as JSON: the user's, over those of the role. */}}
{{- define "ocm-async.flags" -}}
{{- $role := get (.Files.Get "generated/rights.yaml" | fromYaml).roles .Values.role -}}
{{- $flags := merge (dict "http-address" ":8080") $role -}}
{{- range $name, $value := .Values.flags -}}
  {{- $_ := set $flags $name $value -}}
{{- end -}}
{{- if not (regexMatch `(^|,)\s*[^-,\s]` $flags.controllers) -}}
  {{- $_ := set $flags "controllers" (printf "%s,%s" $role.controllers $flags.controllers) -}}
{{- end -}}
{{- if .Values.multicluster.adminKubeconfig -}}
  {{- if ne .Values.role "multicluster" -}}
    {{- fail "multicluster.adminKubeconfig needs role=multicluster" -}}
  {{- else if not (get $flags "cluster-name") -}}
    {{- fail "multicluster.adminKubeconfig needs flags.cluster-name, as given to `ocm-async cluster add`" -}}
  {{- else if or (get $flags "admin-kubeconfig") (get $flags "admin-kubeconfig-secret") -}}
    {{- fail "give multicluster.adminKubeconfig, or a flag that names a kubeconfig, but not both" -}}
  {{- end -}}
  {{- $secret := printf "%s/%s-admin" .Release.Namespace (include "ocm-async.fullname" .) -}}
  {{- $_ := set $flags "admin-kubeconfig-secret" $secret -}}
{{- end -}}
{{- if .Values.dryRun -}}
  {{- $_ := set $flags "dry-run" true -}}
{{- end -}}
{{- toJson $flags -}}
{{- end -}}
