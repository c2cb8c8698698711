# shellcheck shell=bash
bed "cache: the fingerprint" internal/cache/choose.go 's/case live.Fingerprint != planned.Fingerprint/case false/' ./e2e CacheScanIsSaved
