# One replica, since two would each send everything. What it owes is kept in Kafka.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: oddwatch-notify
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: oddwatch-notify
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oddwatch-notify
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: notify
          image: oddwatch
          args: [notify, --alertmanager, "http://alertmanager:9093", --http, "0.0.0.0:9464"]
          env:
            - name: ODDWATCH_CONFIG
              value: /etc/oddwatch/oddwatch.toml
          envFrom:
            # Also for ODDWATCH_WEBHOOK and ODDWATCH_APPRISE.
            - secretRef:
                name: oddwatch
                optional: true
          ports:
            - name: http
              containerPort: 9464
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # Ten minutes: /healthz also fails while a receiver is away.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 30
          resources:
            requests: {cpu: 20m, memory: 256Mi}
            limits: {memory: 256Mi}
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
