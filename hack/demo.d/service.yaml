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
