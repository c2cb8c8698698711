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
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// chunkLife is how long the ledger keeps an uploaded chunk, which is one part of a long list of objects.
const chunkLife = 7 * 24 * time.Hour

func chunks(l *ledger.Ledger) ledger.Collection[[]api.AppRef] {
	return ledger.NewCollection[[]api.AppRef](l, "app-chunks")
}

// AppStoreChunk stores a list of object references under its hash, and returns the hash. It also drops expired chunks.
func (a *Activities) AppStoreChunk(ctx context.Context, request json.RawMessage) (string, error) {
	var refs []api.AppRef
	decoder := json.NewDecoder(bytes.NewReader(request))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&refs) != nil || len(refs) == 0 {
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

// listed returns the objects that the request names one by one.
func (r *run) listed(ctx context.Context) ([]api.AppRef, error) {
	refs := slices.Clone(r.request.Objects)
	for _, name := range r.request.Chunks {
		chunk, err := chunks(r.env.Ledger).Get(ctx, name)
		if errors.Is(err, ledger.ErrNotFound) {
			return nil, api.BadInput("chunk %s was never uploaded or has expired; upload its objects with the workflow %s",
				name, api.WorkflowAppUpload)
		}
		if err != nil {
			return nil, err
		}
		refs = append(refs, chunk...)
		if len(refs) > api.MaxAppObjects {
			return nil, api.BadInput("the request names more than the limit of %d objects", api.MaxAppObjects)
		}
	}
	return r.resolved(refs)
}

// resolved resolves references against the cluster's kinds, and drops duplicates.
func (r *run) resolved(refs []api.AppRef) ([]api.AppRef, error) {
	places := map[app.Key]int{}
	resolved := refs[:0]
	for _, ref := range refs {
		if err := r.cluster.CheckSpelling(ref); err != nil {
			return nil, err
		}
		ref = r.cluster.Resolve(ref, cmp.Or(r.request.Namespace, "default"))
		key := app.KeyOf(ref)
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
func (r *run) chosen(ctx context.Context) (refs []api.AppRef, err error) {
	if r.request.HelmRelease != "" {
		rel, err := r.readRelease(ctx)
		if err != nil {
			return nil, err
		}
		wanted, err := r.releaseObjects(ctx, rel)
		for _, want := range wanted {
			if want.Offer == "" {
				refs = append(refs, want.Ref)
			}
		}
		return refs, err
	}
	if r.request.Listed() {
		r.report.Source = api.AppByManifests
		return r.listed(ctx)
	}
	selector := r.request.Selector
	r.report.Source = api.AppBySelector
	if selector == "" {
		r.report.Source, selector = api.AppByLabel, r.config.Label+"="+r.op.Target
	}
	namespaces := r.config.Namespaces
	if only := r.request.Namespace; only != "" {
		namespaces = []string{only}
		if !slices.Contains(r.config.Namespaces, only) {
			return nil, r.offLimits(only)
		}
	}
	wide, err := r.cluster.SeesAll(ctx)
	if err != nil {
		return nil, err
	}
	refs, err = r.cluster.Select(ctx, selector, namespaces, wide)
	refs = slices.DeleteFunc(refs, r.elsewhere)
	// Only a worker that sees every namespace deletes cluster-scoped objects.
	if err == nil && wide && r.request.Namespace != "" {
		refs, err = r.withoutShared(ctx, selector, refs)
	}
	if len(refs) > api.MaxAppObjects {
		return nil, api.Refused("%d objects match, and the limit is %d; narrow the selection with --selector or -n", len(refs), api.MaxAppObjects)
	}
	return refs, err
}

// elsewhere reports whether the request is limited to one namespace, and ref is in (or is) a different namespace.
func (r *run) elsewhere(ref api.AppRef) bool {
	home := app.KeyOf(ref).Home()
	return r.request.Namespace != "" && home != "" && home != r.request.Namespace
}

// recorded returns the inventory rows that the request covers. If the request leaves out one of the app's namespaces,
// the cluster-scoped objects are left out too, because that namespace may still need them.
func (r *run) recorded(rows []ledger.Record[row]) (wanted []app.Wanted) {
	partial := slices.ContainsFunc(rows, func(record ledger.Record[row]) bool { return r.elsewhere(record.Value.AppRef) })
	for _, record := range rows {
		if !partial || app.KeyOf(record.Value.AppRef).Home() == r.request.Namespace {
			wanted = append(wanted, app.Wanted{Ref: record.Value.AppRef, UID: record.Value.UID})
		}
	}
	if partial {
		r.warn(r.op.Target, fmt.Sprintf("only namespace %s was requested, so other objects in the app's inventory are left out (%d)",
			r.request.Namespace, len(rows)-len(wanted)))
	}
	return wanted
}

func (r *run) offLimits(namespace string) error {
	return api.Refused("nothing was changed: the worker may not delete in namespace %s; "+
		"add it to apps.namespaces in the worker's configuration "+
		"(system namespaces and the worker's own are never allowed); the allowed namespaces are: %s", namespace, app.Some(r.config.Namespaces))
}
