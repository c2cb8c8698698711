package activities

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestAwaitReturnsForProgressOnlyWhileTheResultIsFarOff(t *testing.T) {
	far, near := &api.Progress{SecondsLeft: 60}, &api.Progress{SecondsLeft: 1}
	first := AwaitInput{Refresh: time.Second}
	later := AwaitInput{Refresh: time.Second, Known: api.Activity{Progress: far}}

	require.True(t, first.worthTelling(near, time.Second))
	require.True(t, later.worthTelling(far, time.Second))
	require.False(t, later.worthTelling(near, time.Second))
	require.False(t, later.worthTelling(far, time.Second/2))
	require.False(t, first.worthTelling(nil, time.Second))
	require.False(t, AwaitInput{}.worthTelling(far, time.Hour))
}
