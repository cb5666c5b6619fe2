apiVersion: apps/v1
kind: Deployment
metadata:
  name: ocm-async
  labels:
    app.kubernetes.io/name: ocm-async
spec:
  replicas: 1
  # The new pod fills its caches as a standby, so an upgrade pauses work for about two seconds.
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: ocm-async
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ocm-async
    spec:
      serviceAccountName: ocm-async
      # A Service named ocm-async would otherwise add OCM_ASYNC_* variables, which we read as flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      # No UID is fixed, so that the platform may choose one.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: ocm-async
          env:
            - name: OCM_ASYNC_HTTP_ADDRESS
              value: ":8080"
          envFrom:
            - configMapRef:
                # Not the Lease's name: kustomize would add its hash to that name in the Role.
                name: ocm-async-settings
          ports:
            - name: http
              containerPort: 8080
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
          # No CPU limit: throttling would delay the renewal of the Lease.
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        # OpenSSL reads client keys only from files. In memory, they never reach a disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
