package worker

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/strictyaml"
)

// readRules checks the rules that were decoded from a target's node, and gives them their fingerprint.
func (c *Config) readRules(node strictyaml.Node, rules policy.Rules, kind, target string) (policy.Rules, error) {
	if err := rules.Check(kind); err != nil {
		return rules, node.Errorf("%v", err)
	}
	fields, err := node.Fields()
	if err != nil {
		return rules, err
	}
	types := strictyaml.FieldTypes(reflect.TypeFor[policy.Rules]())
	for _, field := range fields {
		if types[field.Name] == nil || field.Name == "allowChanges" {
			continue
		}
		written, err := field.Value.JSON(types[field.Name])
		if err != nil {
			return rules, err
		}
		// A template with a missing value leaves a blank, which must not switch a safeguard off.
		blank := misread.Blank(field.Name, written)
		if blank != "" {
			return rules, field.Value.Errorf("%s is blank; fill it in, or leave it out", blank)
		}
		if err := checkReading(field.Value, written); err != nil {
			return rules, err
		}
	}
	if rules.Approval == nil && rules.Limits == (policy.Limits{}) {
		return rules, nil
	}
	encoded, err := json.Marshal(struct {
		Rules    policy.Rules
		Settings settings
	}{rules, c.settings[kind][target]})
	rules.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(encoded))
	return rules, err
}
