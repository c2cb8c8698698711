# Add this to the worker's configuration.
targets:
  compact-events:
    job:
      namespace: default
      workloads:
        - {kind: Deployment, name: events}
      claims: [events]
      parameters:
        KEEP_DAYS: {pattern: '[1-9][0-9]{0,3}', default: '30'}
      # DELETE and VACUUM are each one transaction, which SQLite rolls back if it is cut short.
      failureIsSafe: true
      timeouts: {run: 30m}
      template:
        spec:
          securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
          containers:
            - name: compact
              image: registry.example.com/sqlite:3
              command: [sh, -ec]
              args:
                - |
                  db=/data/events.db
                  before=$(stat -c %s $db)
                  check=$(sqlite3 $db 'PRAGMA integrity_check(3)')
                  [ "$check" = ok ] || { echo "$db is damaged: $check"; exit 1; }
                  removed=$(sqlite3 $db "DELETE FROM events WHERE at < unixepoch() - $KEEP_DAYS * 86400; SELECT changes()")
                  sqlite3 $db VACUUM
                  echo "Removed $removed events; $before bytes are now $(stat -c %s $db)." >/dev/termination-log
              env:
                # VACUUM makes a copy of the database.
                - {name: SQLITE_TMPDIR, value: /data}
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: events}
