package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// showDamage prints each damaged file once, however many tags it breaks.
func showDamage(w io.Writer, r api.RegistryCheckReport) {
	for _, file := range r.Damage {
		tags := strings.Join(file.Examples, ", ")
		if more := file.Tags - int64(len(file.Examples)); more > 0 {
			tags += fmt.Sprintf(" and %d more; -o json has a longer list", more)
		}
		fmt.Fprintf(w, "\n%s: %s\n  Breaks %s: %s\n  Remedy: %s.\n", file.Path, file.Problem, counted(file.Tags, "tag"), tags, file.Remedy)
	}
	if r.DamageOmitted > 0 {
		fmt.Fprintf(w, "\nand %s\n", counted(r.DamageOmitted, "more file"))
	}
	if len(r.Damage) > 0 {
		return
	}
	// A result that an earlier version stored has only the tags, and one whose log was lost has only their count.
	for _, tag := range r.BrokenTags {
		fmt.Fprintf(w, "  %s:%s: %s: %s\n", tag.Repository, tag.Tag, tag.Path, tag.Problem)
	}
	if r.BrokenTagsOmitted > 0 {
		fmt.Fprintf(w, "  and %d more\n", r.BrokenTagsOmitted)
	}
}
