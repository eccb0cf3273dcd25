# Two members that share one pipeline into PostgreSQL. Set the image, the brokers, the
# registry and the topics below, and then:
#
#   kubectl create secret generic driftgate --from-literal=WAREHOUSE_DSN=postgres://...
#   kubectl apply -f driftgate.yaml
#   kubectl exec driftgate-0 -- driftgate doctor
#   kubectl port-forward service/driftgate 9464    # the status page
#
# A member reads its configuration once: after a change, run `kubectl rollout restart statefulset/driftgate`.
# A DuckDB file admits one process, so for that sink use one replica and a volumeClaimTemplate.
apiVersion: v1
kind: ConfigMap
metadata:
  name: driftgate
data:
  driftgate.yaml: |
    kafka:
      brokers: ["kafka:9092"]
      session_timeout: 45s # a pod that is back within this keeps its tables
    registry:
      url: http://schema-registry:8081
    http: 0.0.0.0:9464
    # alerts: [{type: slack, url: "${SLACK_WEBHOOK_URL}"}]
    pipelines:
      - name: shop
        instance_id: "${POD_NAME}"
        topic_pattern: 'shop\..+\..+'
        schema_drift_mode: pause
        sink: {type: postgres, dsn: "${WAREHOUSE_DSN}"}
---
# The pods keep no data. A StatefulSet gives them the lasting names that static membership needs.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: driftgate
spec:
  serviceName: driftgate
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: driftgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: driftgate}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: driftgate
          image: registry.example.com/driftgate:latest # build the Dockerfile, and push it to your registry
          args: [run, --log-format, json]
          workingDir: /etc/driftgate
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          envFrom:
            - secretRef: {name: driftgate}
          ports:
            - {name: http, containerPort: 9464}
          # Both stay green during a pause, so it neither restarts a pod nor blocks the rollout of its fix.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/driftgate, readOnly: true}
            - {name: tmp, mountPath: /tmp} # the Iceberg sink keeps part of its index there
      volumes:
        - name: config
          configMap: {name: driftgate}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: driftgate
  labels: {app.kubernetes.io/name: driftgate}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the page and the metrics matter most during an outage
  selector: {app.kubernetes.io/name: driftgate}
  ports:
    - {name: http, port: 9464, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: driftgate
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: driftgate}
