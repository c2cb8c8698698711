//go:build e2e && faults

package e2e

func init() { wholeMatrix = true }
