# With one node, the test bed has no provisioner, so the demo's PVC is bound to a directory on the host.
apiVersion: v1
kind: PersistentVolume
metadata: {name: drydock-demo}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: drydock-demo, name: registry}
  hostPath: {path: VOLUME_PATH}
