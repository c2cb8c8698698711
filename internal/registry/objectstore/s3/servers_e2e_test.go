//go:build e2e && faults

package s3_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestServersKeepTheGuarantees(t *testing.T) {
	for _, server := range []*st.Server{st.SeaweedFS, st.MinIO, st.Garage} {
		t.Run(server.Name, func(t *testing.T) {
			drivertest.Run(t, func(t *testing.T) drivertest.Subject {
				s := subjectIn(t, server.Bucket(t))
				s.IgnoresConditions = server == st.Garage
				return s
			})

			d := connect(t, server.Bucket(t).Root)
			_, err := d.List(t.Context(), driver.Query{Prefix: "none/"})
			require.NoError(t, err)
			require.Equal(t, server == st.MinIO, d.Traits().CompleteListings)
		})
	}
}

func TestSeaweedFSAdmitsAnOrdinarySignatureForFifteenMinutes(t *testing.T) {
	b := st.SeaweedFS.Bucket(t)
	b.Write("object", "first")
	d, key := connect(t, b.Root), b.Key("object")
	deleteSigned := func(ago time.Duration) error {
		return d.DeleteAll(t.Context(), &driver.Permit{Signed: time.Now().Add(-ago)}, []string{key})[key]
	}

	require.ErrorIs(t, deleteSigned(16*time.Minute), driver.ErrRejected)
	require.NoError(t, deleteSigned(14*time.Minute))
}
