//go:build e2e

// Package e2e tests Drydock from outside, on the test bed.
package e2e

import (
	"testing"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestMain(m *testing.M) { bed.Main(m) }
