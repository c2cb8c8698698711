package worker

import (
	"context"
	"maps"
	"reflect"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/strictyaml"
)

// parts are what one kind of target adds to a worker. Making them must not use the environment yet.
type parts struct {
	// Kinds are by the name that the kind's workflows give to operate.
	Kinds map[string]activities.Kind
	// Workflows are registered under their functions' names.
	Workflows []any
	// Activities, if set, is a pointer to a struct whose exported methods are all activities.
	Activities any
	// Run, if set, runs beside the worker until ctx ends.
	Run func(ctx context.Context) error
	// Uninstall, if set, removes what Run keeps in the cluster. Its environment has only the Cluster.
	Uninstall func(ctx context.Context) error
}

// kind is the registration of a kind of target, which a file of this package makes in its init.
type kind struct {
	// section is set if the kind's settings stand at the top of the configuration, and not in targets.
	section  bool
	settings reflect.Type
	// decode reads one target's settings, or the section, and wire takes them back by target.
	decode func(strictyaml.Node, []api.Warning) (settings, error)
	wire   func(activities.Env, map[string]settings) parts
}

// settings are of the type that their kind registered.
type settings interface{ Validate() error }

// warned settings repeat the warnings about them in the plans of their operations.
type warned interface{ SetWarnings([]api.Warning) }

var kinds = map[string]kind{}

// registerKind makes name a key of a target in the configuration, and of the kind in parts.Kinds that
// diagnoses it. Its rules are in deploy/chart/rbac/NAME.yaml.
func registerKind[Settings settings](name string, wire func(activities.Env, map[string]Settings) parts) {
	kinds[name] = kind{
		settings: reflect.TypeFor[Settings](),
		decode: func(node strictyaml.Node, warnings []api.Warning) (settings, error) {
			var s Settings
			err := strictyaml.Decode(node, &s)
			if w, ok := any(&s).(warned); ok {
				w.SetWarnings(warnings)
			}
			return s, err
		},
		wire: func(env activities.Env, targets map[string]settings) parts {
			typed := map[string]Settings{}
			for target, s := range targets {
				typed[target], _ = s.(Settings) // decode made it
			}
			return wire(env, typed)
		},
	}
}

// registerSection is for a kind whose targets are not configured one by one. It is wired with the zero
// value if the configuration has no such section.
func registerSection[Settings settings](name string, wire func(activities.Env, Settings) parts) {
	registerKind(name, func(env activities.Env, sections map[string]Settings) parts { return wire(env, sections[""]) })
	k := kinds[name]
	k.section = true
	kinds[name] = k
}

func (c *Config) wire(env activities.Env) (all []parts, byName map[string]activities.Kind) {
	byName = map[string]activities.Kind{}
	for name, k := range kinds {
		p := k.wire(env, c.settings[name])
		maps.Copy(byName, p.Kinds)
		all = append(all, p)
	}
	return all, byName
}

// Kinds returns every kind, with no targets. That is enough to end an operation from its anchor.
func Kinds(env activities.Env) map[string]activities.Kind {
	_, byName := new(Config).wire(env)
	return byName
}
