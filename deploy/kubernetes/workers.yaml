# A StatefulSet for its stable names alone: all state is in Kafka, and a pod needs no disk.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: oddwatch
spec:
  serviceName: oddwatch
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: oddwatch
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oddwatch
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # These would add variables that start with ODDWATCH_, as settings do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: oddwatch
      containers:
        - name: worker
          image: oddwatch
          args: [run, --http, "0.0.0.0:9464"]
          env:
            - name: ODDWATCH_CONFIG
              value: /etc/oddwatch/oddwatch.toml
            - name: ODDWATCH_WORKER_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          envFrom:
            # For ODDWATCH_KAFKA_SASL_PASSWORD and the like.
            - secretRef:
                name: oddwatch
                optional: true
          ports:
            - name: http
              containerPort: 9464
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Ten minutes: /healthz also fails while Kafka is away, which a restart does not cure.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 30
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: settings
              mountPath: /etc/oddwatch
              readOnly: true
      volumes:
        - name: settings
          configMap:
            name: oddwatch
---
apiVersion: v1
kind: Service
metadata:
  name: oddwatch
  labels:
    app.kubernetes.io/name: oddwatch
spec:
  clusterIP: None
  # A worker that is restoring has metrics worth scraping.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: oddwatch
  ports:
    - name: http
      port: 9464
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: oddwatch
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: oddwatch
