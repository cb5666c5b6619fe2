{{- $flags := include "ocm-async.flags" . | fromJson -}}
{{- $elects := dig "leader-elect" true $flags -}}
{{- $several := gt (int .Values.replicas) 1 -}}
{{- if and $several (not $elects) -}}
  {{- fail "more than one replica needs flags.leader-elect, or all of them would write" -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ocm-async.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    {{- /* With a Lease, the new pod fills its caches as a standby. With none, the old must go first. */}}
    {{- if $elects }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "ocm-async.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "ocm-async.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "ocm-async.fullname" . }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      {{- /* No UID is fixed, so that the platform may choose one. */}}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          {{- $repository := required "set image.repository: no image is published, so build one from the Containerfile" .Values.image.repository }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- /* Variables and not arguments, so that `kubectl exec ... ocm-async check` has them too. */}}
          env:
            {{- range $name, $value := $flags }}
            - name: OCM_ASYNC_{{ $name | upper | replace "-" "_" }}
              value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ get $flags "http-address" | splitList ":" | last | int }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- if .Values.resources }}
            {{- toYaml .Values.resources | nindent 12 }}
            {{- else if has .Values.role (list "addon-manager" "hub") }}
            requests: {cpu: 300m, memory: 384Mi}
            limits: {memory: 1Gi}
            {{- else }}
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if and $several (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "ocm-async.selector" . | nindent 14 }}
      {{- end }}
{{- if $several }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ocm-async.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ocm-async.selector" . | nindent 6 }}
{{- end }}
