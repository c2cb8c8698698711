package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryCheckPrintsADamagedBaseLayerOnce(t *testing.T) {
	s, base := storetest.New(t), storetest.Layer("the base of every image")
	for i := range 40 {
		s.Push("app", fmt.Sprint("v", i), storetest.Image(fmt.Sprint(i), base))
	}
	data := storetest.BlobDir(base.Digest) + "/data"
	s.Write(data, "cut")

	run := runRegistry("", "check", "--root", s.Root)

	assert.Equal(t, 1, run.status)
	assert.Contains(t, run.out, "Breaks 40 tags: app:v0, ")
	assert.Contains(t, run.out, "Remedy: delete "+data)
	assert.Less(t, strings.Count(run.out, "\n"), 10)
}
