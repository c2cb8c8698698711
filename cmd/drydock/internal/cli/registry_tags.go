package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

// expired is the list of a collection: its tags, and then its untagged images. An operation stores it apart from its
// result, and it is printed piece by piece, because it can have millions of entries.
type expired = iter.Seq[api.ExpiredTag]

var nothingExpired = slices.Values([]api.ExpiredTag{})

// storedExpired reads a collection's list from the ledger.
func storedExpired(
	ctx context.Context, client *starter.Client, result api.Result[api.RegistryGCReport],
) (listed []api.ExpiredTag, err error) {
	if planEntries(result.Report) == 0 {
		return nil, nil
	}
	for item, err := range starter.Items[api.ExpiredTag](ctx, client, result.ID) {
		if err != nil {
			return nil, err
		}
		// The list of a dry run for approvers goes on with the manifests of the images.
		if item.Tag == "" && item.Rule == "" {
			break
		}
		listed = append(listed, item)
	}
	return listed, nil
}

// emitStored prints a result like emit, and its list if it is a collection's. Reading that needs a worker, so a failure
// is only a warning: the rest of the result is still worth showing.
func (s *session) emitStored(ctx context.Context, client *starter.Client, raw api.RawResult, text func(io.Writer, api.RawResult)) error {
	var listed []api.ExpiredTag
	result, err := api.As[api.RegistryGCReport](raw)
	if err == nil && raw.Operation == api.WorkflowRegistryGC {
		if listed, err = storedExpired(ctx, client, result); err != nil {
			fmt.Fprintf(s.errOut, "warning: the operation's tags cannot be listed: %v\n", err)
		}
	}
	return s.emitExpired(raw, slices.Values(listed), text)
}

// emitExpired prints a result like emit, and then a collection's list.
func (s *session) emitExpired(raw api.RawResult, listed expired, text func(io.Writer, api.RawResult)) error {
	s.printed = true
	if s.format == "json" {
		return writeExpiredJSON(s.rawOut, raw, listed)
	}
	text(s.out, raw)
	showExpired(s.out, raw.Status, listed)
	return nil
}

// writeExpiredJSON writes a result with the further fields expiredTags and untaggedImages, unless they are empty.
func writeExpiredJSON(w io.Writer, raw api.RawResult, listed expired) error {
	result, err := json.MarshalIndent(raw, "", "  ")
	if err != nil {
		return err
	}
	// A bufio.Writer keeps its first error, and Flush returns it.
	out := bufio.NewWriter(w)
	_, _ = out.Write(bytes.TrimSuffix(result, []byte("\n}")))
	field, closing := "", ""
	for item := range listed {
		text, err := json.MarshalIndent(item, "    ", "  ")
		if err != nil {
			return err
		}
		before := ","
		next := tagOr(item, "expiredTags", "untaggedImages")
		if next != field {
			before = fmt.Sprintf("%s,\n  %q: [", closing, next)
			field, closing = next, "\n  ]"
		}
		fmt.Fprintf(out, "%s\n    %s", before, text)
	}
	fmt.Fprintf(out, "%s\n}\n", closing)
	return out.Flush()
}

func tagOr(item api.ExpiredTag, tag, untagged string) string {
	if item.Tag != "" {
		return tag
	}
	return untagged
}

// showExpired lists tags and untagged images with the age that each had when the operation ended. Columns are aligned
// within blocks of lines, so that the whole list need not be held.
func showExpired(w io.Writer, status api.Status, listed expired) {
	const block = 1000
	verb, frees := "that were removed", "took up"
	if status.DryRun {
		verb, frees = "that would go", "frees"
	}
	var text bytes.Buffer
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	heading, lines := "", 0
	flush := func() {
		// If the output is closed, there is nowhere to report the error.
		_ = aligned.Flush()
		_, _ = text.WriteTo(w)
		lines = 0
	}
	defer flush()
	for item := range listed {
		next := tagOr(item, "Tags", "Untagged images")
		if next != heading {
			flush()
			heading = next
			fmt.Fprintf(w, "\n%s %s:\n", heading, verb)
		}
		fmt.Fprintf(aligned, "  %s%s", item.Repository, tagOr(item, ":"+item.Tag, "@"+item.Digest))
		if !item.LastUsed.IsZero() { // Older versions stored only the name.
			unused := duration.HumanDuration(status.FinishedAt.Sub(item.LastUsed))
			fmt.Fprintf(aligned, "\tunused for %s\t%s %s\t%s", unused, frees, size(item.Bytes), item.Rule)
		}
		fmt.Fprintln(aligned)
		lines++
		if lines == block {
			flush()
		}
	}
}
