package starter

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/drydock-ops/drydock/api"
)

// AppObjects builds a request's source from any number of object references, uploading a long list in chunks first. The
// order of the references does not affect the result, so repeating a start gives the same request.
//
//	source, err := c.AppObjects(ctx, "shop", refs)
//	plan, err := starter.Run[api.AppReport](ctx, c, api.AppPreviewRequest{Target: "shop", AppSource: source})
//	done, err := starter.Run[api.AppReport](ctx, c, api.AppDeleteRequest{Target: "shop", Plan: plan.ID})
func (c *Client) AppObjects(ctx context.Context, namespace string, refs []api.AppRef) (api.AppSource, error) {
	// Every activity reads the request again, so only a short list is put into the request itself.
	const inline = 200
	source := api.AppSource{Namespace: namespace}
	refs = slices.Compact(slices.SortedFunc(slices.Values(refs), func(a, b api.AppRef) int {
		return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			cmp.Compare(strconv.FormatBool(a.Keep), strconv.FormatBool(b.Keep)))
	}))
	switch {
	case len(refs) == 0:
		// A request with an empty source would select the whole app, so an empty list must be an error.
		return source, api.BadInput("the list of objects is empty")
	case len(refs) > api.MaxAppObjects:
		return source, api.BadInput("there are %d objects, and the limit is %d", len(refs), api.MaxAppObjects)
	case len(refs) <= inline:
		source.Objects = refs
		return source, api.ValidateAppRefs(refs)
	}
	for len(refs) > 0 {
		chunk := appChunk(refs)
		if err := api.ValidateAppRefs(chunk); err != nil {
			return source, err
		}
		name, err := Call[string](ctx, c, api.WorkflowAppUpload, chunk)
		if err != nil {
			return source, err
		}
		source.Chunks, refs = append(source.Chunks, name), refs[len(chunk):]
	}
	return source, nil
}

// appChunk returns as many of the first references as fit in one request.
func appChunk(refs []api.AppRef) []api.AppRef {
	const punctuation = 72
	bytes := 0
	for i, r := range refs {
		bytes += len(r.APIVersion) + len(r.Kind) + len(r.Namespace) + len(r.Name) + punctuation
		if i == api.MaxAppChunkObjects || (i > 0 && bytes > api.MaxRequestBytes/2) {
			return refs[:i]
		}
	}
	return refs
}

// AppItems returns every object of an app operation's result, including those that its report omits.
func (c *Client) AppItems(ctx context.Context, result api.Result[api.AppReport]) ([]api.AppItem, error) {
	if result.Report.Omitted == 0 {
		return result.Report.Objects, nil
	}
	var items []api.AppItem
	for item, err := range Items[api.AppItem](ctx, c, result.ID) {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
