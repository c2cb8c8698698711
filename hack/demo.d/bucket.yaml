# An ordinary registry with three replicas and a bucket, as it looks before "drydock registry attach" adds the gates.
apiVersion: v1
kind: Namespace
metadata: {name: drydock-bucket}
---
apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: drydock-bucket}
stringData: {REGISTRY_STORAGE_S3_ACCESSKEY: ACCESS_KEY, REGISTRY_STORAGE_S3_SECRETKEY: SECRET_KEY, REGISTRY_HTTP_SECRET: shared-by-replicas}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: registry, namespace: drydock-bucket}
data:
  config.yml: |
    version: 0.1
    http: {addr: ":5000"}
    storage:
      s3: {bucket: images, rootdirectory: /registry, region: us-east-1, regionendpoint: "S3_ENDPOINT", forcepathstyle: true}
      delete: {enabled: true}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: registry, namespace: drydock-bucket}
spec:
  replicas: 3
  selector: {matchLabels: {app: registry}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: registry}}
    spec:
      securityContext: {runAsUser: 1000, runAsGroup: 1000}
      enableServiceLinks: false
      containers:
        - name: registry
          image: REGISTRY_IMAGE
          command: [/bin/registry, serve, /etc/docker/registry/config.yml]
          envFrom: [{secretRef: {name: registry}}]
          env: [{name: AWS_EC2_METADATA_DISABLED, value: "true"}]
          ports: [{containerPort: 5000}]
          readinessProbe: {httpGet: {path: /, port: 5000}, periodSeconds: 1}
          volumeMounts: [{name: config, mountPath: /etc/docker/registry}]
      volumes: [{name: config, configMap: {name: registry}}]
---
# The Service has a fixed IP address, because programs on the host cannot use the cluster's DNS.
apiVersion: v1
kind: Service
metadata: {name: registry, namespace: drydock-bucket}
spec:
  clusterIP: SERVICE_IP
  selector: {app: registry}
  ports: [{port: 5000}]
