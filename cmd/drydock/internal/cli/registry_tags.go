package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

// listedCollection is a collection's report with the tags and untagged images that it removed. An operation stores those apart from its
// result, because there can be very many.
type listedCollection struct {
	api.RegistryGCReport
	ExpiredTags    []api.ExpiredTag `json:"expiredTags,omitempty"`
	UntaggedImages []api.ExpiredTag `json:"untaggedImages,omitempty"`
}

// splitExpired divides a collection's list into its tags and its untagged images.
func splitExpired(listed []api.ExpiredTag) (tags, untagged []api.ExpiredTag) {
	for _, item := range listed {
		if item.Tag != "" {
			tags = append(tags, item)
		} else {
			untagged = append(untagged, item)
		}
	}
	return tags, untagged
}

func expiredTags(ctx context.Context, client *starter.Client, result api.Result[api.RegistryGCReport]) (tags []api.ExpiredTag, err error) {
	if result.Report.Removed.Tags+result.Report.Untagged.Images == 0 {
		return nil, nil
	}
	for tag, err := range starter.Items[api.ExpiredTag](ctx, client, result.ID) {
		if err != nil {
			return nil, err
		}
		if tag.Tag != "" || tag.Rule != "" { // The dry run for an approval also lists each manifest of an image.
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

// withTags turns a collection's report into a listedCollection, and keeps the fields that only a newer worker knows.
func withTags(raw api.RawResult, tags []api.ExpiredTag) api.RawResult {
	var fields map[string]json.RawMessage
	if len(tags) == 0 || json.Unmarshal(raw.Report, &fields) != nil {
		return raw
	}
	// None of these values has anything that JSON cannot encode.
	tags, untagged := splitExpired(tags)
	if len(tags) > 0 {
		fields["expiredTags"], _ = json.Marshal(tags)
	}
	if len(untagged) > 0 {
		fields["untaggedImages"], _ = json.Marshal(untagged)
	}
	raw.Report, _ = json.Marshal(fields)
	return raw
}

// withStoredTags adds the expired tags to a result if it is a collection's. Reading them needs a worker, so a failure
// is only a warning: the rest of the result is still worth showing.
func (s *session) withStoredTags(ctx context.Context, client *starter.Client, raw api.RawResult) api.RawResult {
	result, err := api.As[api.RegistryGCReport](raw)
	if err != nil || raw.Operation != api.WorkflowRegistryGC {
		return raw
	}
	tags, err := expiredTags(ctx, client, result)
	if err != nil {
		fmt.Fprintf(s.errOut, "warning: the operation's tags cannot be listed: %v\n", err)
	}
	return withTags(raw, tags)
}

// showExpired lists tags and untagged images with the age that each had when the operation ended.
func showExpired(w io.Writer, status api.Status, dryRun bool, listed []api.ExpiredTag) {
	verb, frees := " that were removed:", "held"
	if dryRun {
		verb, frees = " that would go:", "frees"
	}
	tags, untagged := splitExpired(listed)
	showRemoved(w, "Tags"+verb, frees, status, tags)
	showRemoved(w, "Untagged images"+verb, frees, status, untagged)
}

func showRemoved(w io.Writer, heading, frees string, status api.Status, tags []api.ExpiredTag) {
	if len(tags) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s\n", heading)
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, tag := range tags {
		if tag.Tag != "" {
			fmt.Fprintf(aligned, "  %s:%s", tag.Repository, tag.Tag)
		} else {
			fmt.Fprintf(aligned, "  %s@%s", tag.Repository, tag.Digest)
		}
		if !tag.LastUsed.IsZero() { // Older versions stored only the name.
			fmt.Fprintf(aligned, "\tunused for %s\t%s %s\t%s", duration.HumanDuration(status.FinishedAt.Sub(tag.LastUsed)), frees, size(tag.Bytes), tag.Rule)
		}
		fmt.Fprintln(aligned)
	}
	_ = aligned.Flush() // If the output is closed, there is nowhere to report the error.
}
