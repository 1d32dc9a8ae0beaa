# A cluster of three workers. docs/install.md has the commands that make its config, token and plugins.
apiVersion: v1
kind: Service
metadata: {name: ferrule}
spec:
  selector: {app: ferrule}
  ports: [{name: rest, port: 8083}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ferrule}
spec:
  serviceName: ferrule
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: ferrule}
  template:
    metadata:
      labels: {app: ferrule}
    spec:
      securityContext: {runAsNonRoot: true, fsGroup: 65532}
      containers:
        - name: ferrule
          image: ferrule:local # built from the Dockerfile; name your own registry
          args: [run, --log-format=json, /etc/ferrule/worker.properties]
          env:
            - name: FERRULE_TOKEN
              valueFrom:
                secretKeyRef: {name: ferrule, key: token}
          ports: [{name: rest, containerPort: 8083}]
          readinessProbe:
            httpGet: {path: /ready, port: rest}
          # /health fails while Kafka is down, which a restart would not cure.
          livenessProbe:
            tcpSocket: {port: rest}
            failureThreshold: 12
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: config, mountPath: /etc/ferrule}
            - {name: plugins, mountPath: /plugins}
            - {name: home, mountPath: /var/lib/ferrule}
      volumes:
        - {name: config, configMap: {name: ferrule}}
        - {name: plugins, configMap: {name: ferrule-plugins, optional: true}}
  volumeClaimTemplates:
    - metadata: {name: home}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
