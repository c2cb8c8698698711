package deploy

import (
	_ "embed" // The manifest below is embedded as a string.
	"strings"
)

// UndoRules returns the further rules that a worker needs to save an app's objects and to hold its volumes.
func UndoRules() (Rules, error) { return read("apps-undo") }

//go:embed chart/holds.yaml
var holds string

// Holds returns the admission policy and its binding that limit what a worker's service account may change on volumes. It
// may hold those that are claimed from the namespaces in apps. All names must be valid.
func Holds(namespace, account string, apps []string) string {
	return strings.NewReplacer(
		"$NAMESPACES", `["`+strings.Join(apps, `","`)+`"]`,
		"$WORKER", "system:serviceaccount:"+namespace+":"+account,
		"$NAME", namespace+"."+account,
	).Replace(holds)
}
