{{/* The chosen controllers, as a JSON list. As in the operator, leaving out beats asking for. */}}
{{- define "ocm-async.controllers" -}}
{{- $tables := .Files.Get "generated/rights.yaml" | fromYaml -}}
{{- $asked := list -}}
{{- $left := list -}}
{{- range $word := (include "ocm-async.flags" . | fromJson).controllers | nospace | splitList "," | compact -}}
  {{- $name := trimPrefix "-" $word -}}
  {{- if not (or (hasKey $tables.groups $name) (hasKey $tables.controllers $name)) -}}
    {{- $known := keys $tables.groups $tables.controllers | sortAlpha | join ", " -}}
    {{- fail (printf "flags.controllers: unknown name %q; choose from %s" $word $known) -}}
  {{- end -}}
  {{- $members := get $tables.groups $name | default (list $name) -}}
  {{- if hasPrefix "-" $word -}}
    {{- $left = concat $left $members -}}
  {{- else -}}
    {{- $asked = concat $asked $members -}}
  {{- end -}}
{{- end -}}
{{- range $left -}}
  {{- $asked = without $asked . -}}
{{- end -}}
{{- if not $asked -}}
  {{- fail "flags.controllers leaves no controller to run; name at least one" -}}
{{- end -}}
{{- $asked | uniq | toJson -}}
{{- end -}}

{{/* What each placeholder in generated/rights.yaml stands for, as JSON. */}}
{{- define "ocm-async.names" -}}
{{- $defaults := (.Files.Get "generated/rights.yaml" | fromYaml).defaults -}}
{{- $flags := merge (include "ocm-async.flags" . | fromJson) $defaults -}}
{{- $manager := get $flags "manager-account" -}}
{{- $secret := get $flags "admin-kubeconfig-secret" | split "/" -}}
{{- dict
  "lease-namespace-flag" ($flags.namespace | default .Release.Namespace)
  "lease-name-flag" (get $flags "lease-name")
  "source-namespace-flag" (get $flags "source-namespace")
  "manager-namespace-flag/manager-name-flag" $manager
  "manager-namespace-flag" (dir $manager)
  "manager-name-flag" (base $manager)
  "admin-secret-namespace-flag" $secret._0
  "admin-secret-name-flag" (required "flags.admin-kubeconfig-secret: expected NAMESPACE/NAME" $secret._1)
  | toJson -}}
{{- end -}}

{{/* The roles to make, as JSON. Each has its rules, and may have an account and a namespace. */}}
{{- define "ocm-async.roles" -}}
{{- $tables := .Files.Get "generated/rights.yaml" | fromYaml -}}
{{- $flags := include "ocm-async.flags" . | fromJson -}}
{{- $names := include "ocm-async.names" . | fromJson -}}
{{- $grants := $tables.always -}}
{{- range include "ocm-async.controllers" . | fromJsonArray -}}
  {{- $grants = concat $grants (get $tables.controllers .) -}}
{{- end -}}
{{- $roles := dict -}}
{{- range $grant := $grants -}}
  {{- $applies := or (not .when) (get $flags (.when | default "")) -}}
  {{- range .unless -}}
    {{- $applies = and $applies (not (get $flags .)) -}}
  {{- end -}}
  {{- if $applies -}}
    {{- $account := get $names (.account | default "") | default .account | default "" -}}
    {{- $namespace := get $names (.namespace | default "") | default .namespace | default "" -}}
    {{- $key := printf "%s in %s" $account $namespace -}}
    {{- $role := get $roles $key | default (dict "account" $account "namespace" $namespace "rules" list) -}}
    {{- range $rule := .rules -}}
      {{- $filled := list -}}
      {{- range .resourceNames -}}
        {{- $filled = append $filled (get $names . | default .) -}}
      {{- end -}}
      {{- if $filled -}}
        {{- $_ := set $rule "resourceNames" $filled -}}
      {{- end -}}
      {{- $_ := set $role "rules" (append $role.rules $rule | uniq) -}}
    {{- end -}}
    {{- $_ := set $roles $key $role -}}
  {{- end -}}
{{- end -}}
{{- toJson $roles -}}
{{- end -}}
