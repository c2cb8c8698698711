# An ordinary registry, as it looks before "drydock registry attach" adds the gate.
apiVersion: v1
kind: Namespace
metadata: {name: drydock-demo}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: registry, namespace: drydock-demo}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: registry, namespace: drydock-demo}
data:
  config.yml: |
    version: 0.1
    http: {addr: ":5000"}
    storage:
      filesystem: {rootdirectory: /var/lib/registry}
      delete: {enabled: true}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: registry, namespace: drydock-demo}
spec:
  selector: {matchLabels: {app: registry}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: registry}}
    spec:
      securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: registry
          image: REGISTRY_IMAGE
          command: [/bin/registry, serve, /etc/docker/registry/config.yml]
          ports: [{containerPort: 5000}]
          readinessProbe: {httpGet: {path: /, port: 5000}, periodSeconds: 1}
          volumeMounts:
            - {name: data, mountPath: /var/lib/registry}
            - {name: config, mountPath: /etc/docker/registry}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: registry}}
        - {name: config, configMap: {name: registry}}
---
apiVersion: v1
kind: Service
metadata: {name: registry, namespace: drydock-demo}
spec:
  selector: {app: registry}
  ports: [{port: 5000}]
