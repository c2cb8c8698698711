//go:build e2e && bench

package bench

import (
	"testing"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestMain(m *testing.M) { bed.Main(m) }
