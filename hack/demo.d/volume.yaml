# The test bed has no provisioner, so the demo's PVC is bound to a directory on the host.
apiVersion: v1
kind: PersistentVolume
metadata: {name: drydock-demo}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: drydock-demo, name: registry}
  hostPath: {path: VOLUME_PATH}
---
# The Service below has a fixed IP address, because programs on the host cannot use the cluster's DNS.
apiVersion: v1
kind: Namespace
metadata: {name: drydock-demo}
---
apiVersion: v1
kind: Service
metadata: {name: registry-from-host, namespace: drydock-demo}
spec:
  clusterIP: 10.96.0.50
  selector: {app: registry}
  ports: [{port: 5000}]
