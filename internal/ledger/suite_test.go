package ledger_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/longlist"
)

// database is an empty database. Each call of open connects to it as another worker would.
type database struct {
	open func(context.Context) (*ledger.Ledger, error)
	exec func(sql string) error
	// versionTable creates the table in which a ledger of format 1 records its format.
	versionTable string
}

func (d database) ledger(t *testing.T) *ledger.Ledger {
	t.Helper()
	l, err := d.open(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l
}

// suite holds the tests that must pass on both SQLite and PostgreSQL.
func suite(t *testing.T, empty func(*testing.T) database) {
	for name, test := range map[string]func(*testing.T, database){
		"workers that start together migrate once": startTogether,
		"a newer format is refused":                newerFormat,
		"cancel races grant and one wins":          cancelRacesGrant,
		"a target never has two owners":            oneOwner,
		"locks are taken all or none":              allOrNone,
		"locks are taken over and given back":      takenOver,
		"the first write wins":                     firstWriteWins,
		"a finished operation writes no more":      fenced,
		"packed lists are read as items":           packed,
		"long lists are paged":                     paged,
		"a pruned operation leaves only its ID":    pruned,
		"a dropped list is not read as empty":      droppedList,
		"a list is filtered before its limit":      filteredList,
		"a list hides only quiet children":         hiddenChildren,
		"format 1 opens whole":                     storedFormat1,
	} {
		t.Run(name, func(t *testing.T) { test(t, empty(t)) })
	}
}

var snapshot = json.RawMessage(`{"namespace":"n"}`)

func add(t *testing.T, l *ledger.Ledger, id string) {
	t.Helper()
	_, err := l.Add(t.Context(), ledger.Operation{ID: id, Target: "demo", Request: json.RawMessage(`{"target":"demo"}`)})
	require.NoError(t, err)
}

func finish(ctx context.Context, l *ledger.Ledger, id string) error {
	_, revoke := l.Revoke(ctx, id, nil)
	_, begin := l.BeginRestore(ctx, id)
	_, end := l.EndRestore(ctx, id)
	_, err := l.Finish(ctx, id, api.Status{ID: id, Outcome: api.OutcomeSucceeded}, ledger.Record[ledger.Event]{Name: id})
	return errors.Join(revoke, begin, end, err)
}

func startTogether(t *testing.T, d database) {
	var workers sync.WaitGroup
	for i := range 6 {
		workers.Go(func() {
			if l, err := d.open(t.Context()); assert.NoError(t, err) {
				_, err = l.Add(t.Context(), ledger.Operation{ID: fmt.Sprint(i)})
				assert.NoError(t, errors.Join(err, l.Close()))
			}
		})
	}
	workers.Wait()
	page, err := d.ledger(t).List(t.Context(), api.ListRequest{})
	require.NoError(t, err)
	require.Len(t, page.Items, 6)
}

func newerFormat(t *testing.T, d database) {
	d.ledger(t)
	require.NoError(t, d.exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)"))
	_, err := d.open(t.Context())
	require.ErrorContains(t, err, "the ledger has format 999")
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
}

func cancelRacesGrant(t *testing.T, d database) {
	one, other := d.ledger(t), d.ledger(t)
	wins := map[bool]int{}
	for i := range 1000 {
		id := fmt.Sprint(i)
		add(t, one, id)
		var granted, revoked *ledger.Operation
		var grantErr, revokeErr error
		racers := []func(){
			func() { granted, grantErr = one.Grant(t.Context(), id, "pod") },
			func() { revoked, revokeErr = other.Revoke(t.Context(), id, &api.Error{Cause: api.CauseCanceled}) },
		}
		var race sync.WaitGroup
		race.Go(racers[i%2])
		race.Go(racers[1-i%2])
		race.Wait()
		require.NoError(t, errors.Join(grantErr, revokeErr))
		require.Equal(t, granted.PodUID, revoked.PodUID, "each side must learn of the same winner")
		wins[granted.PodUID != ""]++
	}
	require.Len(t, wins, 2, "one side never won, so nothing raced")
}

func oneOwner(t *testing.T, d database) {
	workers := []*ledger.Ledger{d.ledger(t), d.ledger(t), d.ledger(t)}
	var epoch int64
	for round := range 30 {
		owners := make(chan *ledger.Operation, len(workers))
		var race sync.WaitGroup
		for i, l := range workers {
			id := fmt.Sprint(round, "-", i)
			add(t, l, id)
			race.Go(func() {
				op, err := l.Take(t.Context(), id, snapshot, nil, []string{"target demo"})
				if _, busy := errors.AsType[*ledger.BusyError](err); !busy && assert.NoError(t, err) {
					owners <- op
				}
			})
		}
		race.Wait()
		require.Len(t, owners, 1)
		owner := <-owners
		require.Greater(t, owner.Epoch, epoch+1, "the last owner restored at the epoch after its own")
		epoch = owner.Epoch
		require.NoError(t, finish(t.Context(), workers[0], owner.ID))
	}
}

func allOrNone(t *testing.T, d database) {
	l := d.ledger(t)
	add(t, l, "first")
	add(t, l, "second")
	_, err := l.Take(t.Context(), "first", snapshot, nil, []string{"target a", "z shared"})
	require.NoError(t, err)
	_, err = l.Take(t.Context(), "second", snapshot, nil, []string{"target b", "z shared"})
	require.ErrorContains(t, err, "z shared is held by operation first")
	owners, err := l.Owners(t.Context())
	require.NoError(t, err)
	require.Len(t, owners, 2)

	require.NoError(t, finish(t.Context(), l, "first"))
	second, err := l.Take(t.Context(), "second", snapshot, nil, []string{"target b", "z shared"})
	require.NoError(t, err)
	require.NotZero(t, second.Epoch)
}

func takenOver(t *testing.T, d database) {
	l, ctx, names := d.ledger(t), t.Context(), []string{"target demo"}
	holder := func() string {
		owners, err := l.Owners(ctx)
		require.NoError(t, err)
		require.Len(t, owners, 1)
		return owners[0].Operation
	}
	for _, id := range []string{"first", "second", "third"} {
		add(t, l, id)
	}
	first, err := l.Take(ctx, "first", snapshot, nil, names)
	require.NoError(t, err)
	_, err = l.Revoke(ctx, "first", nil)
	require.NoError(t, err)

	second, err := l.Take(ctx, "second", snapshot, nil, names, "first")
	require.NoError(t, err)
	require.Greater(t, second.Epoch, first.Epoch+1)
	_, err = l.Take(ctx, "third", snapshot, nil, names, "first")
	require.ErrorContains(t, err, "held by operation second")
	require.NoError(t, l.GiveBack(ctx, "second", "first", names))
	require.Equal(t, "first", holder())

	_, err = l.Take(ctx, "third", snapshot, nil, names, "first")
	require.NoError(t, errors.Join(err, finish(ctx, l, "first"), l.GiveBack(ctx, "third", "first", names)))
	require.Equal(t, "third", holder())
}

func firstWriteWins(t *testing.T, d database) {
	l, ctx := d.ledger(t), t.Context()
	add(t, l, "op")
	for _, value := range []string{"first", "second"} {
		raw := json.RawMessage(`"` + value + `"`)
		_, source := l.SetSource(ctx, "op", raw, raw)
		_, job := l.SetJob(ctx, "op", value)
		_, grant := l.Grant(ctx, "op", value)
		_, proof := l.SetTermination(ctx, "op", &executor.Termination{Reason: value}, raw, nil)
		require.NoError(t, errors.Join(source, job, grant, proof))
	}
	op, err := l.Finish(ctx, "op", api.Status{}, ledger.Record[ledger.Event]{})
	require.NoError(t, err)
	require.Equal(t, ledger.Active, op.Phase, "it cannot finish before it is restored")
	require.Equal(t, []string{`"first"`, `"first"`, "first", "first"},
		[]string{string(op.Admission), string(op.Report), op.JobUID, op.PodUID})
	require.Equal(t, "first", op.Termination.Reason)
}

func fenced(t *testing.T, d database) {
	l, ctx := d.ledger(t), t.Context()
	add(t, l, "op")
	put := func(value string) error {
		return l.Fenced(ctx, "op", func(l *ledger.Ledger) error {
			return ledger.NewCollection[string](l, "c").Put(ctx, ledger.Record[string]{Name: "n", Value: value})
		})
	}
	require.NoError(t, put("in time"))
	require.NoError(t, finish(ctx, l, "op"))
	require.ErrorContains(t, put("late"), "has finished")
	value, err := ledger.NewCollection[string](l, "c").Get(ctx, "n")
	require.NoError(t, err)
	require.Equal(t, "in time", value)
}

func packed(t *testing.T, d database) {
	l, ctx := d.ledger(t), t.Context()
	add(t, l, "plan")
	numbers := make([]int, 2*api.MaxPageSize+1)
	for i := range numbers {
		numbers[i] = i
	}
	_, err := l.SetTermination(ctx, "plan", &executor.Termination{}, json.RawMessage("{}"), longlist.Of(slices.Values(numbers)).Rows)
	require.NoError(t, err)
	list := ledger.Items[int](l, "plan")

	all, err := list.Values(ctx)
	require.NoError(t, err)
	require.Equal(t, numbers, all)
	first, err := list.Page(ctx, "")
	require.NoError(t, err)
	second, err := list.Page(ctx, first.Next)
	require.NoError(t, err)
	require.Equal(t, numbers[api.MaxPageSize:2*api.MaxPageSize], second.Items)

	require.NoError(t, l.DropList(ctx, "plan", "it is old"))
	_, err = list.Page(ctx, second.Next)
	require.ErrorContains(t, err, "it is old")
}

func paged(t *testing.T, d database) {
	l, ctx := d.ledger(t), t.Context()
	for _, id := range []string{"a", "b'; --", "c"} {
		add(t, l, id)
	}
	items := make([]json.RawMessage, api.MaxPageSize+1)
	for i := range items {
		items[i] = json.RawMessage(fmt.Sprint(i))
	}
	_, err := l.SetTermination(ctx, "a", &executor.Termination{}, json.RawMessage("{}"), items)
	require.NoError(t, err)
	var next int
	for record, err := range ledger.Items[int](l, "a").All(ctx) {
		require.NoError(t, err)
		require.Equal(t, next, record.Value)
		next++
	}
	require.Len(t, items, next)

	first, err := l.List(ctx, api.ListRequest{Limit: 2})
	require.NoError(t, err)
	rest, err := l.List(ctx, api.ListRequest{Limit: 2, After: first.Next})
	require.NoError(t, err)
	require.Len(t, first.Items, 2)
	require.Equal(t, []any{"a", ""}, []any{rest.Items[0].ID, rest.Next})
}

func pruned(t *testing.T, d database) {
	l, ctx := d.ledger(t), t.Context()
	status := api.Status{FinishedAt: time.Now().Add(-time.Hour)}
	const many = 120
	for i := range many {
		id := fmt.Sprint(i)
		_, err := l.Add(ctx, ledger.Operation{ID: id, Status: &status})
		require.NoError(t, err)
		require.NoError(t, ledger.Items[int](l, id).Put(ctx, ledger.Record[int]{Name: "item"}))
		require.NoError(t, ledger.Attached[int](l, id).Put(ctx, ledger.Record[int]{Name: "log"}))
	}
	require.NoError(t, d.exec("UPDATE operations SET phase = 'finished' WHERE id <> '1'"))

	count := 0
	for op, err := range l.EndedBefore(ctx, time.Now()) {
		require.NoError(t, err)
		require.NoError(t, l.Prune(ctx, op))
		count++
	}

	require.Equal(t, many-1, count)
	for id, want := range map[string]int{"1": 1, "10": 0} {
		for _, records := range []ledger.Collection[int]{ledger.Items[int](l, id), ledger.Attached[int](l, id)} {
			page, err := records.Page(ctx, "")
			require.NoError(t, err)
			require.Len(t, page.Items, want)
		}
	}
	_, err := l.Add(ctx, ledger.Operation{ID: "10"})
	require.ErrorContains(t, err, "cannot be used again")
	_, err = l.Get(ctx, "10")
	require.ErrorIs(t, err, ledger.ErrNotFound)
}

func droppedList(t *testing.T, d database) {
	l, ctx := d.ledger(t), t.Context()
	add(t, l, "plan")
	_, err := l.Take(ctx, "plan", json.RawMessage(`{"readOnly":true}`), nil, nil)
	require.NoError(t, err)
	list := ledger.Items[int](l, "plan")
	require.NoError(t, errors.Join(list.Put(ctx, ledger.Record[int]{Name: "1"}), finish(ctx, l, "plan"), l.CheckRoom(ctx)))
	old, err := l.ReadOnlyListsBefore(ctx, time.Now())
	require.NoError(t, err)
	require.Equal(t, []string{"plan"}, old)

	require.NoError(t, l.DropList(ctx, "plan", "it was old"))

	_, err = list.Page(ctx, "")
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	old, err = l.ReadOnlyListsBefore(ctx, time.Now())
	require.NoError(t, err)
	require.Empty(t, old)
}
