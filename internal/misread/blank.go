package misread

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// meanings says what each setting would mean if it were accepted blank. A setting whose blank removes less is not listed.
type meanings map[string]string

var (
	blankModes = meanings{
		"dryRun": "this would be a real run",
		"list":   "this would be a real run",
		"drill":  "this would replace the live database",
		"into":   "this would replace the live database",
	}
	blankOptions = meanings{
		"plan":     "no plan would limit what is removed",
		"only":     "the target's rules would expire tags too",
		"keepRefs": "no image would be kept for being listed",
		"free":     "the run would not stop once enough space is free",

		"untaggedAfter": "the target's rule or a yes would decide which untagged images go",

		"nodes":     "every node would be cleaned",
		"scan":      "entries that no scan has listed could be removed",
		"entries":   "entries that were not named could be removed",
		"unusedFor": "entries would be removed however recently they were used",

		"objects":     "the whole app would be deleted",
		"selector":    "the whole app would be deleted",
		"helmRelease": "the app's inventory or label would choose the objects",
		"namespace":   "the deletion would not be limited to that namespace",

		"uid": "whichever pod has that name would be retired",

		"to":         "the restore would go to the latest point that it can reach",
		"timeline":   "the restore would follow the database's own timeline",
		"keepOld":    "the target's keepOld would apply, which may be shorter",
		"operations": "the old data of every restore would be removed",
		"operation":  "no restore or deletion is named, and an undo would take the latest",
	}
	// blankSettings can stand in a target, and some of them also in a request.
	blankSettings = meanings{
		"keepUntagged":  "images that have no tag could be removed",
		"untaggedAfter": "a yes would remove untagged images of any age",
		"contexts":      "only the worker's own cluster would be asked which images are in use",
		"minAge":        "the default would apply, which may be shorter",
		"undoWindow":    "the default would apply, which may be shorter",
		"undoNamespace": "the secrets of deleted apps would be saved in another namespace",
		"allowStop":     "a request could stop the registry",
		"assertions":    "no query of yours would check the data that replaces the database",
	}
	blankRules = meanings{
		"repos":     "the rule would cover every repository",
		"tags":      "the rule would judge every tag",
		"keepLast":  "the rule would keep no image for being among the last",
		"olderThan": "the rule would keep no tag for having been used lately",
		"keepTags":  "the rule would keep no tag by its name",
		"maxSize":   "the rule would keep no tag for fitting in a budget",
	}
)

var blank = regexp.MustCompile(`^\s*(?:null|" *"|\[\s*\])\s*$`)

// isBlank reports whether a value is what a template leaves when its input is missing, or is a list of such values.
func isBlank(value json.RawMessage) bool {
	items := itemsOf(value)
	filled := func(item json.RawMessage) bool { return !blank.Match(item) }
	return blank.Match(value) || len(items) > 0 && !slices.ContainsFunc(items, filled)
}

func checkBlank(prefix, name string, value json.RawMessage, blanks []meanings) error {
	for _, table := range blanks {
		for setting, meaning := range table {
			if strings.EqualFold(setting, name) && isBlank(value) {
				return blankError(prefix+name, meaning)
			}
		}
	}
	return nil
}

func blankError(path, meaning string) error {
	return api.BadInput("%s is blank, so %s; fill it in, or leave it out if that is meant", path, meaning)
}

// Blank returns the path of the first blank value in the setting of this name, at any depth, or "".
func Blank(name string, written json.RawMessage) string {
	if blank.Match(written) {
		return name
	}
	for i, item := range itemsOf(written) {
		if path := Blank(fmt.Sprintf("%s[%d]", name, i), item); path != "" {
			return path
		}
	}
	fields := fieldsOf(written)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if path := Blank(name+"."+field, fields[field]); path != "" {
			return path
		}
	}
	return ""
}

// Options returns BadInput if a schedule's whole request is blank, so that its runs would lack every option.
func Options(name string, written json.RawMessage) error {
	if blank.Match(written) {
		return blankError(name, "the schedule would run with no option at all")
	}
	return nil
}
