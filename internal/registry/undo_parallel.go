package registry

import (
	"cmp"
	"context"

	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// undoWorkers is how many blobs or layer links an undo handles at once. In a bucket, each takes a request.
const undoWorkers = 32

// statBlobs returns the size of each blob, or the error that prevented finding it.
func statBlobs(ctx context.Context, s store.Reader, blobs []layout.Digest) (sizes []int64, failures []error) {
	sizes, failures = make([]int64, len(blobs)), make([]error, len(blobs))
	// Every blob is tried even after ctx has ended, so that none looks present without having been seen.
	parallel.Each(context.WithoutCancel(ctx), len(blobs), undoWorkers, func(i int) {
		var info store.Info
		if failures[i] = ctx.Err(); failures[i] == nil {
			info, failures[i] = s.Stat(ctx, layout.BlobData(blobs[i]))
		}
		sizes[i] = info.Size
	})
	return sizes, failures
}

// restoreLayers writes the missing links of layers, in any order.
func (u *undoing) restoreLayers(ctx context.Context, repo layout.Repository, links []journal.Link) error {
	var wanted []journal.Link
	for _, link := range links {
		if u.lost[link.Content()] {
			u.lost[link.Digest] = true
		} else if u.writer != nil {
			wanted = append(wanted, link)
		}
	}
	failures := make([]error, len(wanted))
	parallel.Each(ctx, len(wanted), undoWorkers, func(i int) {
		dir := repo.Layer(wanted[i].Digest)
		if _, err := store.ReadLink(ctx, u.store, dir); err != nil {
			failures[i] = u.writer.PutLink(ctx, dir, wanted[i].Content())
		}
	})
	return cmp.Or(append(failures, ctx.Err())...)
}
