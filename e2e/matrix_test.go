//go:build e2e

package e2e

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// A kind of target joins the fault matrix with one test:
//
//	func TestJobFaultMatrix(t *testing.T) {
//		runMatrix(t, jobSubject, append(commonRows("Drain", "Grant", "Restore"), ownRows...))
//	}
//
// "make faults" runs every row, and "make test" a sample that FAULT_SEED chooses.

// subject is an operation that is ready to start on a bed with a running worker.
type subject struct {
	request api.Request
	// judge checks, without Drydock's help, that admission is back and the data is whole after the operation.
	judge func(api.RawResult)
	// proceed, if set, lets an executor that waits for the test do its work.
	proceed func()
}

// row is one case of the fault matrix: one fault at one moment of an operation.
type row struct {
	name    string
	options bed.Options
	// prepare, if set, runs before the subject is set up.
	prepare func(*trial)
	// inject starts the operation with begin or beginAndHold, and does the damage.
	inject func(*trial)
	// outcomes are those that the operation may end with.
	outcomes []api.Outcome
	// attention is set if the operation must wait for a person before it ends.
	attention bool
}

// trial is one run of a row.
type trial struct {
	*bed.Bed
	subject
	id   string
	hold *bed.Hold
	// ledger is the proxy before the ledger's database. It is set by a row that cuts the workers off from the ledger.
	ledger *bed.Proxy
}

func (t *trial) begin() { t.id = t.Begin(t.request) }

func (t *trial) beginAndHold(moment bed.Moment) {
	t.hold = t.Hold(moment)
	t.begin()
	if t.proceed != nil && (moment == bed.After("Await") || moment.Activity == "Restore") {
		t.proceed()
	}
	t.hold.Reached()
}

// goOn lets a paused operation continue.
func (t *trial) goOn() {
	if t.hold != nil {
		t.hold.Release()
	}
	if t.proceed != nil {
		t.proceed()
	}
}

var (
	succeeded = []api.Outcome{api.OutcomeSucceeded}
	refused   = []api.Outcome{api.OutcomeRefused}
	failed    = []api.Outcome{api.OutcomeFailed}
	canceled  = []api.Outcome{api.OutcomeCanceled}
)

// commonRows kill the worker before and after each of the activities, and cancel and terminate the
// workflow after each. They suit any operation.
func commonRows(activities ...string) (rows []row) {
	for _, activity := range activities {
		rows = append(rows, killRows(activity)...)
		after, either := bed.After(activity), slices.Concat(canceled, succeeded)
		rows = append(rows, row{name: "cancel " + after.String(), outcomes: either, inject: func(t *trial) {
			t.beginAndHold(after)
			require.NoError(t.T, t.Client.Cancel(t.Ctx, t.id))
		}}, row{name: "terminate " + after.String(), outcomes: either, inject: func(t *trial) {
			t.beginAndHold(after)
			terminate(t)
		}})
	}
	return rows
}

func killRows(activity string) (rows []row) {
	for _, moment := range []bed.Moment{bed.Before(activity), bed.After(activity)} {
		rows = append(rows, row{name: "worker killed " + moment.String(), outcomes: succeeded, inject: func(t *trial) {
			t.beginAndHold(moment)
			t.KillWorkers()
			t.AddWorker()
		}})
	}
	return rows
}

func terminate(t *trial) {
	require.NoError(t.T, t.Temporal.TerminateWorkflow(t.Ctx, t.id, "", "by the test"))
	t.Drydock("recover")
}

// wholeMatrix is set by the build tag "faults".
var wholeMatrix bool

var faultSeed = sync.OnceValue(func() uint64 {
	seed, _ := strconv.ParseUint(os.Getenv("FAULT_SEED"), 10, 64) // none is seed 0
	return seed
})

func runMatrix(t *testing.T, setUp func(*bed.Bed) subject, rows []row) {
	const sampled = 1
	if !wholeMatrix {
		t.Parallel()
		rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.options.Alone })
		rand.New(rand.NewPCG(faultSeed(), 0)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		rows = rows[:min(sampled, len(rows))]
	}
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			if !r.options.Alone {
				t.Parallel()
			}
			r.run(bed.New(t, r.options), setUp)
		})
	}
}

func (r row) run(b *bed.Bed, setUp func(*bed.Bed) subject) {
	t := &trial{Bed: b}
	if r.prepare != nil {
		r.prepare(t)
	}
	t.subject = setUp(b)
	r.inject(t)
	t.goOn()

	result := b.AwaitEnd(t.id)
	if r.attention {
		require.NotNil(b.T, result.Attention, result.String())
	}
	// Only the subject knows whether a user's own Job needs a person after it was stopped.
	if result.Attention != nil {
		require.Contains(b.T, result.Attention.Remedy, "drydock resolve "+t.id)
		b.Drydock("resolve", t.id, "--reason", "checked by the test", "--by", "tester").Expect(0)
		result = b.AwaitEnd(t.id)
		require.Equal(b.T, &api.Resolution{By: "tester", Reason: "checked by the test"}, result.Resolution)
	}
	require.Contains(b.T, r.outcomes, result.Outcome, result.String())
	t.judge(result)
	b.NothingLeft()
}
