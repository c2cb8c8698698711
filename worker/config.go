package worker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/app"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/strictyaml"
	"github.com/drydock-ops/drydock/internal/textfile"
)

const maxConfigBytes = 4 << 20

// Config is a worker's configuration file.
type Config struct {
	general
	targets map[string]target
	// settings holds each kind's own settings, by kind and then by target. A top-level section, such as apps, is stored
	// under the target "".
	settings map[string]map[string]settings
	rules    policy.Book
	warnings []api.Warning
	dir      string
}

// general holds the top-level settings that do not belong to one kind of target.
type general struct {
	// Image is the image of the executors, which are the pods that do the work. It must be the same version of Drydock as
	// the worker. The default is $DRYDOCK_IMAGE.
	Image string `json:"image"`
	// TaskQueue is the Temporal task queue that the worker polls. The default is $DRYDOCK_TASK_QUEUE, or drydock.
	TaskQueue string `json:"taskQueue"`
	// Kubeconfig is the kubeconfig of the cluster that the worker acts on. The default is kubectl's, or the pod's service
	// account.
	Kubeconfig string `json:"kubeconfig"`
	// Context is the context of that kubeconfig. It is required if the kubeconfig has several.
	Context string `json:"context"`
	// OtherClusters is a kubeconfig for the other clusters that registry targets name in contexts. The default is the
	// worker's own kubeconfig.
	OtherClusters string `json:"otherClusters"`
	// Listen is the address of /metrics, /healthz and /readyz. By default they are not served.
	Listen string `json:"listen"`
	// Ledger is where the ledger is kept.
	Ledger ledgerConfig `json:"ledger"`
	// Webhook is where to post an event when an operation ends or needs a person.
	Webhook *webhookConfig `json:"webhook"`
}

type ledgerConfig struct {
	// SQLite is the ledger's file. It must be on a local disk, and only one worker can use it. The default is drydock.db.
	SQLite string `json:"sqlite"`
	// Postgres is a secret that holds the postgres:// URL of the ledger. Any number of workers can share it. If there is no
	// ledger section, the default is $DRYDOCK_LEDGER_URL.
	Postgres secret `json:"postgres"`
	// KeepFor is how long ended operations are kept, such as 90d. By default they are kept for ever.
	KeepFor api.Duration `json:"keepFor"`
}

type webhookConfig struct {
	// URL is a secret that holds the URL.
	URL secret `json:"url"`
	// Secret is a secret that holds the key that signs the events. It must have at least 16 bytes, either plain or as whsec_
	// followed by base64.
	Secret secret `json:"secret"`
}

// target holds the settings that every target has, whatever its kind.
type target struct {
	// Owner is who is responsible for the target. "drydock targets" shows it.
	Owner string `json:"owner"`
	// Schedules lists the operations to run on this target at fixed times. Workers create, update and delete these Temporal
	// Schedules.
	Schedules []scheduleConfig `json:"schedules"`
	policy.Rules
	kind      string
	schedules []api.Schedule
}

// LoadConfig reads and checks a file. Paths in it are relative to the file.
func LoadConfig(path string) (*Config, error) {
	text, err := ReadConfig(path)
	if err != nil {
		return nil, err
	}
	return ParseConfig(path, text)
}

// ReadConfig returns the text of a configuration file, or of a file with the chart's values, as UTF-8.
func ReadConfig(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, api.BadInput("reading the configuration: %v", err)
	}
	defer file.Close()
	return textfile.Read(path, file, maxConfigBytes)
}

func newConfig(path string) *Config {
	return &Config{
		targets: map[string]target{}, settings: map[string]map[string]settings{}, dir: filepath.Dir(path),
		rules: policy.Book{Targets: map[string]policy.Rules{}},
	}
}

// ParseConfig checks the text of a configuration file. Errors begin with path. It reads no secret.
func ParseConfig(path string, text []byte) (*Config, error) {
	root, err := strictyaml.Parse(path, text)
	if err != nil {
		return nil, err
	}
	c := newConfig(path)
	others, err := strictyaml.DecodePart(root, &c.general, append(kindNames(true), "targets"))
	if err != nil {
		return nil, err
	}
	if err := checkLedger(root); err != nil {
		return nil, err
	}
	for _, field := range others {
		if field.Name == "targets" {
			err = c.readTargets(field.Value)
		} else {
			err = c.readSection(field)
		}
		if err != nil {
			return nil, err
		}
	}
	c.TaskQueue = cmp.Or(c.TaskQueue, os.Getenv("DRYDOCK_TASK_QUEUE"), api.DefaultTaskQueue)
	c.Image = cmp.Or(c.Image, os.Getenv("DRYDOCK_IMAGE"))
	switch {
	case c.Ledger.SQLite != "" && c.Ledger.Postgres.set():
		return nil, root.Errorf("the ledger is either sqlite or postgres, not both")
	case c.Image == "" && len(c.targets) > 0:
		return nil, root.Errorf("image is missing; set it to the drydock container image that the Jobs should run")
	}
	return c, nil
}

// checkLedger refuses a keepFor in minutes, which would prune the records that its author meant to keep for months.
func checkLedger(root strictyaml.Node) error {
	fields, err := root.Fields()
	i := slices.IndexFunc(fields, func(field strictyaml.Field) bool { return field.Name == "ledger" })
	if i < 0 {
		return err
	}
	written, err := fields[i].Value.JSON(reflect.TypeFor[ledgerConfig]())
	return cmp.Or(err, checkReading(fields[i].Value, written))
}

// checkReading refuses the settings of a section whose misreading would remove more.
func checkReading(node strictyaml.Node, written json.RawMessage) error {
	if err := misread.Settings(written); err != nil {
		return node.Errorf("%v", err)
	}
	return nil
}

func kindNames(section bool) []string {
	names := slices.Sorted(maps.Keys(kinds))
	return slices.DeleteFunc(names, func(name string) bool { return kinds[name].section != section })
}

func (c *Config) readTargets(node strictyaml.Node) error {
	fields, err := node.Fields()
	if err != nil {
		return err
	}
	for _, field := range fields {
		if err := api.ValidateTarget(field.Name); err != nil {
			return field.Value.Errorf("%v", err)
		}
		var t target
		given, err := strictyaml.DecodePart(field.Value, &t, kindNames(false))
		if err != nil {
			return err
		}
		if len(given) != 1 {
			return field.Value.Errorf("a target needs exactly one of %s", strings.Join(kindNames(false), ", "))
		}
		if err := c.readSettings(given[0], field.Name); err != nil {
			return err
		}
		t.kind = given[0].Name
		if err := t.readSchedules(field.Name); err != nil {
			return field.Value.Errorf("%v", err)
		}
		for i, s := range t.Schedules {
			path := fmt.Sprintf("%s.schedules[%d].", field.Value.Path(), i)
			c.warnings = slices.Concat(c.warnings, misread.Find(path+"request.", s.Request), misread.Cron(path+"cron", api.Schedule(s), time.Now()))
		}
		if c.rules.Targets[field.Name], err = c.readRules(field.Value, t.Rules, t.kind, field.Name); err != nil {
			return err
		}
		c.targets[field.Name] = t
	}
	return nil
}

// readSection reads the section apps, which has its rules among its settings.
func (c *Config) readSection(field strictyaml.Field) (err error) {
	if err := c.readSettings(field, ""); err != nil {
		return err
	}
	if apps, ok := c.settings[field.Name][""].(app.Config); ok {
		c.rules.Apps, err = c.readRules(field.Value, apps.Rules, field.Name, "")
	}
	return err
}

func (c *Config) readSettings(field strictyaml.Field, target string) error {
	k := kinds[field.Name]
	written, err := field.Value.JSON(k.settings)
	if err != nil {
		return err
	}
	warnings := misread.Find(field.Value.Path()+".", written)
	c.warnings = append(c.warnings, warnings...)
	s, err := k.decode(field.Value, warnings)
	if c.settings[field.Name] == nil {
		c.settings[field.Name] = map[string]settings{}
	}
	c.settings[field.Name][target] = s
	return cmp.Or(err, checkReading(field.Value, written))
}

// Warnings returns the settings that are valid, but may remove less or run less often than their author intended.
func (c *Config) Warnings() []api.Warning { return c.warnings }

// Targets returns the configured targets, sorted by name.
func (c *Config) Targets() []api.Target {
	_, wired := c.wire(activities.Env{})
	targets := []api.Target{}
	for _, name := range slices.Sorted(maps.Keys(c.targets)) {
		t := c.targets[name]
		targets = append(targets, api.Target{Name: name, Kind: t.kind, Owner: t.Owner, Namespace: wired[t.kind].Namespace(name)})
	}
	return targets
}

// UseCluster overrides the file's kubeconfig and context. An empty argument leaves that setting as it is.
func (c *Config) UseCluster(kubeconfig, context string) (err error) {
	c.Context = cmp.Or(context, c.Context)
	if kubeconfig != "" {
		c.Kubeconfig, err = filepath.Abs(kubeconfig)
	}
	return err
}

func (c *Config) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

// Schema returns the JSON Schema of the configuration file, for completion and checks in editors.
func Schema() *strictyaml.Schema {
	root, one := strictyaml.SchemaOf(reflect.TypeFor[general]()), strictyaml.SchemaOf(reflect.TypeFor[target]())
	for name, k := range kinds {
		if k.section {
			root.Properties[name] = strictyaml.SchemaOf(k.settings)
		} else {
			one.Properties[name] = strictyaml.SchemaOf(k.settings)
		}
	}
	root.Properties["targets"] = strictyaml.MapOf(one)
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "Drydock worker configuration"
	return root
}
