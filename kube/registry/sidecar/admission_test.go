package sidecar

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheExecutorsNodeAdmitsWritesOnline(t *testing.T) {
	assert.True(t, Admission{Mode: Open}.Admits("a"))
	assert.True(t, Admission{Mode: Online, Node: "a"}.Admits("a"))
	assert.False(t, Admission{Mode: Online, Node: "a"}.Admits("b"))
	assert.False(t, Admission{Mode: Online}.Admits(""))
	assert.False(t, Admission{Mode: Exclusive, Node: "a"}.Admits("a"))
	assert.False(t, Admission{Mode: "from a later version", Node: "a"}.Admits("a"))
}

func admission(t *testing.T, d Deployment) Admission {
	t.Helper()
	a, err := d.Admission(t.Context())
	require.NoError(t, err)
	return a
}

func TestALateCloseCannotFollowItsReopen(t *testing.T) {
	d := cluster()
	require.NoError(t, d.Reopen(t.Context(), "first", 11))
	require.ErrorContains(t, d.Close(t.Context(), Admission{Epoch: 10, Mode: Exclusive, Operation: "first"}), "epoch 11")
	assert.Equal(t, Open, admission(t, d).Mode)
}

func TestAnOperationLeavesAnothersAdmissionAlone(t *testing.T) {
	d, held := cluster(), Admission{Epoch: 20, Mode: Exclusive, Node: "a", Operation: "holder"}
	require.NoError(t, d.Close(t.Context(), held))

	require.ErrorContains(t, d.Close(t.Context(), Admission{Epoch: 30, Mode: Online, Operation: "later"}), "operation holder holds")
	require.NoError(t, d.Reopen(t.Context(), "later", 31))
	require.NoError(t, d.Reopen(t.Context(), "earlier", 11))
	assert.Equal(t, held, admission(t, d))

	require.NoError(t, d.Reopen(t.Context(), "holder", 21))
	assert.Equal(t, Admission{Epoch: 21, Mode: Open}, admission(t, d))
}
