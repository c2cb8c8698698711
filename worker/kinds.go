package worker

import (
	"context"
	"maps"
	"reflect"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/app"
	"github.com/drydock-ops/drydock/activities/cache"
	"github.com/drydock-ops/drydock/activities/job"
	"github.com/drydock-ops/drydock/activities/member"
	"github.com/drydock-ops/drydock/activities/postgres"
	"github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/strictyaml"
)

// kinds are the kinds of target, by their key in the configuration. The permissions that each needs are in
// deploy/chart/rbac/KEY.yaml.
var kinds = map[string]kind{
	registry.KindName: targetKind(func(env activities.Env, targets map[string]registry.Config) parts {
		kind := &registry.Kind{Env: env, Targets: targets}
		return parts{Kinds: named{registry.KindName: kind}, Activities: &registry.Rules{Targets: targets}}
	}),
	cache.KindName: targetKind(func(env activities.Env, targets map[string]cache.Config) parts {
		both := named{cache.KindName: &cache.Kind{Env: env, Targets: targets}, cache.NodeKindName: &cache.NodeKind{Env: env}}
		return parts{Kinds: both, Activities: &cache.Activities{Env: env}}
	}),
	app.KindName: sectionKind(func(env activities.Env, config app.Config) parts {
		return parts{Kinds: named{app.KindName: &app.Kind{Env: env, Config: config}}, Activities: &app.Activities{Env: env}}
	}),
	member.KindName: targetKind(func(env activities.Env, targets map[string]member.Config) parts {
		kind := &member.Kind{Env: env, Targets: targets}
		return parts{Kinds: named{member.KindName: kind}, Activities: &member.Activities{Env: env}, Run: kind.Guard, Uninstall: kind.Uninstall}
	}),
	postgres.KindName: targetKind(func(env activities.Env, targets map[string]postgres.Config) parts {
		kind := &postgres.Kind{Env: env, Targets: targets}
		return parts{Kinds: named{postgres.KindName: kind}, Activities: &postgres.Activities{Kind: kind}}
	}),
	job.KindName: targetKind(func(env activities.Env, targets map[string]job.Config) parts {
		return parts{Kinds: named{job.KindName: &job.Kind{Env: env, Targets: targets}}, Activities: &job.Activities{Ledger: env.Ledger}}
	}),
}

// named holds kinds by the name under which their workflows open an operation.
type named = map[string]activities.Kind

// parts are what one kind of target adds to a worker. They are also built with an empty environment, for example to
// check a configuration, so building them must not use it.
type parts struct {
	Kinds named
	// Activities, if set, is a pointer to a struct whose exported methods are all activities.
	Activities any
	// Run, if set, runs beside the worker until ctx ends.
	Run func(ctx context.Context) error
	// Uninstall, if set, removes what Run keeps in the cluster. Its environment has only the Cluster.
	Uninstall func(ctx context.Context) error
}

// kind tells the worker how to read the settings of one kind of target, and what to build from them.
type kind struct {
	// section is set if the kind's settings stand at the top of the configuration, and not in targets.
	section  bool
	settings reflect.Type
	// decode reads the settings of one target, or the section. wire gets those settings back, keyed by target.
	decode func(strictyaml.Node, []api.Warning) (settings, error)
	wire   func(activities.Env, map[string]settings) parts
}

// settings is the configuration of one target. Its concrete type is the one that the kind was declared with.
type settings interface{ Validate() error }

// warned is implemented by settings that want to repeat the configuration's warnings in their operations' reports.
type warned interface{ SetWarnings([]api.Warning) }

// targetKind is a kind whose settings stand in each of its targets.
func targetKind[Settings settings](wire func(activities.Env, map[string]Settings) parts) kind {
	return kind{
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
				// The assertion cannot fail, because decode above made the value.
				typed[target], _ = s.(Settings)
			}
			return wire(env, typed)
		},
	}
}

// sectionKind is a kind whose targets are not configured one by one. It is wired with the zero value if the
// configuration has no such section.
func sectionKind[Settings settings](wire func(activities.Env, Settings) parts) kind {
	k := targetKind(func(env activities.Env, sections map[string]Settings) parts { return wire(env, sections[""]) })
	k.section = true
	return k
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

// Kinds returns every kind of target, without any configured targets. That is enough for activities.EndDirectly, which
// reads an operation's settings from the cluster.
func Kinds(env activities.Env) map[string]activities.Kind {
	_, byName := new(Config).wire(env)
	return byName
}
