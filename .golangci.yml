version: "2"
run:
  build-tags: [e2e, faults, nodes, bench]
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        # A method that only implements an interface needs no comment that says so.
        - {name: exported, arguments: [disable-checks-on-methods]}
        - name: package-comments
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
        - name: unreachable-code
        - name: var-naming
    # Imports point one way.
    depguard:
      rules:
        api:
          files: ["**/api/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        starter:
          files: ["**/starter/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, go.temporal.io, github.com/drydock-ops/drydock/api]
        domain:
          files: ["**/internal/**/*.go", "**/kube/**/*.go", "!**/cmd/**/*.go", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: domain code knows no Temporal}
            - {pkg: github.com/drydock-ops/drydock/activities, desc: imports point one way}
        internal:
          files: ["**/internal/**/*.go", "!**/cmd/**/*.go"]
          deny:
            - {pkg: github.com/drydock-ops/drydock/kube, desc: imports point one way}
            - {pkg: github.com/drydock-ops/drydock/activities, desc: imports point one way}
            - {pkg: github.com/drydock-ops/drydock/worker, desc: imports point one way}
            - {pkg: github.com/drydock-ops/drydock/e2e, desc: the test bed imports everything}
        aws:
          files: ["!**/objectstore/s3/*.go", "!**/storetest/*.go", "!**/e2e/bed/*.go", "!$test"]
          deny:
            - {pkg: github.com/aws, desc: only the S3 driver and the tests' servers know the SDK}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
