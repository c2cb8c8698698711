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
      # The service may restart after a failure: DELETE and VACUUM are transactions, which SQLite rolls back if interrupted.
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
                # VACUUM writes a temporary copy of the database, so keep that on the volume.
                - {name: SQLITE_TMPDIR, value: /data}
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: events}
