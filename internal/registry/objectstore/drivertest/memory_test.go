package drivertest_test

import (
	"context"
	"io"
	"testing"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
)

func TestMemoryKeepsTheGuarantees(t *testing.T) {
	drivertest.Run(t, func(*testing.T) drivertest.Subject {
		d := &drivertest.Driver{Bucket: new(drivertest.Memory), CompleteListings: true}
		cut := func(_ context.Context, call drivertest.Call) error {
			_ = call.Pass()
			return io.ErrUnexpectedEOF
		}
		return drivertest.Subject{Driver: d, Prefix: "root/", BeginMultipart: d.Bucket.BeginMultipart, CutAnswers: func() { d.Fault = cut }}
	})
}
