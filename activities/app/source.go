package app

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	rules "github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// chunkLife is how long an uploaded chunk waits for the operations that name it.
const chunkLife = 7 * 24 * time.Hour

func chunks(l *ledger.Ledger) ledger.Collection[[]api.AppRef] {
	return ledger.NewCollection[[]api.AppRef](l, "app-chunks")
}

// AppStoreChunk keeps references under their hash, and drops the chunks that have expired.
func (a *Activities) AppStoreChunk(ctx context.Context, request json.RawMessage) (string, error) {
	var refs []api.AppRef
	decoder := json.NewDecoder(bytes.NewReader(request))
	if decoder.DisallowUnknownFields(); decoder.Decode(&refs) != nil || len(refs) == 0 {
		return "", api.BadInput("%s needs a list of objects, each with apiVersion, kind and name", api.WorkflowAppUpload)
	}
	if err := api.ValidateAppRefs(refs); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(refs)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(encoded)
	name, l := hex.EncodeToString(sum[:]), a.Env.Ledger
	times := ledger.NewCollection[time.Time](l, "app-chunk-times")
	if err := times.Put(ctx, ledger.Record[time.Time]{Name: name, Value: time.Now()}); err != nil {
		return "", err
	}
	var expired []string
	for record, err := range times.All(ctx) {
		if err != nil {
			return "", err
		}
		if time.Since(record.Value) > chunkLife {
			expired = append(expired, record.Name)
		}
	}
	if err := chunks(l).Delete(ctx, expired...); err != nil {
		return "", err
	}
	return name, errors.Join(times.Delete(ctx, expired...), chunks(l).Put(ctx, ledger.Record[[]api.AppRef]{Name: name, Value: refs}))
}

// listed returns the objects that the request names, resolved, and each once.
func (r *run) listed(ctx context.Context) ([]api.AppRef, error) {
	refs := slices.Clone(r.request.Objects)
	for _, name := range r.request.Chunks {
		chunk, err := chunks(r.env.Ledger).Get(ctx, name)
		if errors.Is(err, ledger.ErrNotFound) {
			return nil, api.BadInput("the ledger has no chunk %s; send it with %s", name, api.WorkflowAppUpload)
		}
		if err != nil {
			return nil, err
		}
		if refs = append(refs, chunk...); len(refs) > api.MaxAppObjects {
			return nil, api.BadInput("the request names more than the limit of %d objects", api.MaxAppObjects)
		}
	}
	places := map[rules.Key]int{}
	resolved := refs[:0]
	for _, ref := range refs {
		if err := r.cluster.CheckSpelling(ref); err != nil {
			return nil, err
		}
		ref = r.cluster.Resolve(ref, cmp.Or(r.request.Namespace, "default"))
		key := rules.KeyOf(ref)
		if i, seen := places[key]; seen {
			resolved[i].Keep = resolved[i].Keep || ref.Keep
			continue
		}
		places[key] = len(resolved)
		resolved = append(resolved, ref)
	}
	return resolved, nil
}

// chosen returns the objects that the request lists or selects, or else those with the app's label.
func (r *run) chosen(ctx context.Context) ([]api.AppRef, error) {
	if r.request.Listed() {
		r.report.Source = "manifests"
		return r.listed(ctx)
	}
	selector := r.request.Selector
	if r.report.Source = "selector"; selector == "" {
		r.report.Source, selector = "label", r.config.Label+"="+r.op.Target
	}
	namespaces := r.config.Namespaces
	if only := r.request.Namespace; only != "" {
		if namespaces = []string{only}; !slices.Contains(r.config.Namespaces, only) {
			return nil, r.offLimits(only)
		}
	}
	wide, err := r.cluster.SeesAll(ctx)
	if err != nil {
		return nil, err
	}
	refs, err := r.cluster.Select(ctx, selector, namespaces, wide)
	refs = slices.DeleteFunc(refs, r.elsewhere)
	if len(refs) > api.MaxAppObjects {
		return nil, api.Refused("%d objects match, and the limit is %d", len(refs), api.MaxAppObjects)
	}
	return refs, err
}

// elsewhere reports whether the request names a namespace, and the object is in another or is another.
func (r *run) elsewhere(ref api.AppRef) bool {
	home := rules.KeyOf(ref).Home()
	return r.request.Namespace != "" && home != "" && home != r.request.Namespace
}

// recorded returns the rows that the request means. If it leaves out a namespace, the cluster-scoped
// objects stay for that one's sake.
func (r *run) recorded(rows []ledger.Record[row]) (wanted []rules.Wanted) {
	partial := slices.ContainsFunc(rows, func(record ledger.Record[row]) bool { return r.elsewhere(record.Value.AppRef) })
	for _, record := range rows {
		if !partial || rules.KeyOf(record.Value.AppRef).Home() == r.request.Namespace {
			wanted = append(wanted, rules.Wanted{Ref: record.Value.AppRef, UID: record.Value.UID})
		}
	}
	if partial {
		r.warn(r.op.Target, fmt.Sprintf("rows of its inventory outside namespace %s are left out: %d", r.request.Namespace, len(rows)-len(wanted)))
	}
	return wanted
}

func (r *run) offLimits(namespace string) error {
	return api.Refused("nothing was changed: the worker may not delete in namespace %s; it may in those of apps.namespaces in its configuration, "+
		"but never in the system's or its own, which leaves: %s", namespace, rules.Some(r.config.Namespaces))
}
