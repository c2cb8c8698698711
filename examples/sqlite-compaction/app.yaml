# An example service that appends a row to a SQLite database every second.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: events
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: events
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: events}
  template:
    metadata:
      labels: {app: events}
    spec:
      securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: events
          image: registry.example.com/sqlite:3
          command: [sh, -ec]
          args:
            - |
              trap exit TERM
              sql() { sqlite3 -bail -cmd '.timeout 10000' /data/events.db "$1"; }
              sql 'PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS events (at INTEGER NOT NULL, body BLOB)'
              while sleep 1; do
                sql 'INSERT INTO events VALUES (unixepoch(), randomblob(1000))'
              done
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: events}
