package activities

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
)

func TestLongWaitsSendFewHeartbeats(t *testing.T) {
	require.EqualValues(t, 960, 24*time.Hour/pace(activity.Info{HeartbeatTimeout: 3 * time.Minute, Attempt: 1}))
	require.Equal(t, 5*time.Second, pace(activity.Info{HeartbeatTimeout: 10 * time.Second, Attempt: 100}))
	require.Less(t, pace(activity.Info{HeartbeatTimeout: 10 * time.Second, Attempt: 2}), time.Second)
}
