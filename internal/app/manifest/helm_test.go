package manifest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func helmRecord(t *testing.T, json string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(json))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes())
}

func TestHelmRecordThatCannotBeReadIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, record := range [][]byte{
		nil, []byte("hunter2"), helmRecord(t, `{"config": hunter2}`), helmRecord(t, `{"config": "hunter2"}`),
		helmRecord(t, `{"info": {"status": "deployed"}, "manifest": "kind: Secret\napiVersion: hunter2/X\nmetadata: {name: a}"}`),
		helmRecord(t, `{"info": {"status": "deployed"}, "manifest": "password: *hunter2"}`),
	} {
		_, err := ReadRevision("the record", "shop", record)
		require.Equal(t, api.CauseRefused, api.CauseOf(err))
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHelmReleaseMayHaveNoObjects(t *testing.T) {
	revision, err := ReadRevision("the record", "shop",
		helmRecord(t, `{"info": {"status": "deployed"}, "manifest": "\n", "hooks": [{"events": ["test"]}]}`))
	require.NoError(t, err)
	require.Equal(t, Revision{Status: "deployed", Namespace: "shop"}, revision)
}
