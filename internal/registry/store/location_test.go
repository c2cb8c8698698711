package store_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/store"
)

func TestRootSurvivesItsTextForm(t *testing.T) {
	for _, root := range []store.Root{
		{Location: store.Location{Dir: "/var/lib/registry?x=1"}},
		{Location: store.Location{Bucket: "images"}},
		{Location: store.Location{Bucket: "images", Dir: "a b/c?d#e%f"}},
		{
			Location: store.Location{Bucket: "images", Dir: "registry", Endpoint: "s3.example:9000"},
			Region:   "eu-west-1", Insecure: true, PathStyle: new(false), SkipVerify: true, Encrypt: true,
			KeyID: "arn:aws:kms:eu-west-1:1:key/a&b", ACL: "private", DualStack: true, FIPS: true, Listings: store.ListingsGuarded,
		},
	} {
		parsed, err := store.ParseRoot(root.String())
		require.NoError(t, err)
		require.Equal(t, root, parsed)
	}
}

func TestStoredLocationKeepsItsJSONItsNameAndItsLock(t *testing.T) {
	for _, test := range []struct{ stored, name, lock string }{
		{`{"claim":"data","dir":"/images"}`, "directory /images of PVC data", "claim ns/data"},
		{`{"claim":"","hostPath":"/srv","dir":"/images"}`, "host path /srv/images", "hostPath node:/srv/images"},
		{`{"claim":"","nfsServer":"NAS","nfsPath":"/export","dir":"/"}`, "NFS directory NAS:/export", "nfs nas:/export"},
		{`{"claim":"","bucket":"b","dir":""}`, "s3://b", "bucket s3://b"},
		{`{"claim":"","bucket":"b","endpoint":"s3.test","dir":"images"}`, "s3://b/images at s3.test", "bucket s3://b/images"},
	} {
		var l store.Location
		require.NoError(t, json.Unmarshal([]byte(test.stored), &l))
		again, err := json.Marshal(l)
		require.NoError(t, err)

		require.Equal(t, test.stored, string(again))
		require.Equal(t, test.name, l.String())
		require.Equal(t, test.lock, l.Lock("ns", "node"))
	}
}
