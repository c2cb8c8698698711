# shellcheck shell=bash
bed "cache: the fingerprint" internal/cache/choose.go 's/case live.Fingerprint != planned.Fingerprint/case false/' ./e2e CacheScanIsSaved
unit "cache: the builder's SELinux level" activities/cache/pod.go 's/if mountsCache &&/if false \&\& mountsCache \&\&/' ./activities/cache SELinux
