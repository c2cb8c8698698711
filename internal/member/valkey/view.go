package valkey

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	client "github.com/valkey-io/valkey-go"

	"github.com/drydock-ops/drydock/internal/member"
)

// view is the cluster as one server sees it.
type view struct {
	node
	server member.Server
	nodes  table
	// info has the fields of INFO and of CLUSTER INFO.
	info map[string]string
	// jobs are the server's atomic slot migrations, newest first. legacy is set if the server is too old to support
	// them.
	jobs   []job
	legacy bool
}

type job struct{ operation, state, message, target string }

func (j job) active() bool {
	return j.state != "success" && j.state != "failed" && j.state != "cancelled"
}

func (v view) migrating(operation string) bool {
	return slices.ContainsFunc(v.jobs, func(j job) bool { return j.operation == operation && j.active() })
}

func (v view) number(name string) int64 {
	n, _ := strconv.ParseInt(v.info[name], 10, 64) // A missing field reads as 0, which for maxmemory means no limit.
	return n
}

func (b backend) look(ctx context.Context, s member.Server) (view, error) {
	v := view{server: s, info: map[string]string{}}
	err := b.call(ctx, s, func(do command) error {
		// The jobs are read before the nodes, so that the node table already shows the effect of any job that has
		// ended.
		if err := v.readJobs(do); err != nil {
			return err
		}
		nodes, err := do("CLUSTER", "NODES").ToString()
		if err != nil {
			return err
		}
		// The client leaves the format prefix "txt:" on a verbatim string.
		if v.nodes, v.node, err = parseNodes(strings.TrimPrefix(nodes, "txt:")); err != nil {
			return err
		}
		return cmp.Or(v.readInfo(do("INFO")), v.readInfo(do("CLUSTER", "INFO")))
	})
	return v, err
}

func (v *view) readInfo(answer client.ValkeyResult) error {
	info, err := answer.ToString()
	for line := range strings.Lines(strings.TrimPrefix(info, "txt:")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		v.info[name] = value
	}
	return err
}

func (v *view) readJobs(do command) error {
	jobs, err := do("CLUSTER", "GETSLOTMIGRATIONS").ToArray()
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "unknown subcommand") {
		v.legacy = true
		return nil
	}
	for _, entry := range jobs {
		fields, err := entry.AsMap()
		if err != nil {
			return err
		}
		text := func(name string) string {
			field := fields[name]
			value, _ := field.ToString() // A job whose state cannot be read counts as active.
			return value
		}
		v.jobs = append(v.jobs, job{
			operation: text("operation"), state: text("state"), message: text("message"), target: text("target_node"),
		})
	}
	return err
}

type command func(words ...string) client.ValkeyResult

// call connects to exactly one server, so that no other can answer in its place.
func (b backend) call(ctx context.Context, s member.Server, use func(command) error) error {
	ctx, cancel := context.WithTimeout(ctx, member.Patience)
	defer cancel()
	c, err := client.NewClient(client.ClientOption{
		InitAddress: []string{s.Address}, ForceSingleClient: true, Dialer: net.Dialer{Timeout: member.Patience},
		Username: b.Username, Password: b.Password, TLSConfig: b.TLSFor(s),
		DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
		RingScaleEachConn: 2, ReadBufferEachConn: 4096, WriteBufferEachConn: 4096,
	})
	if c != nil {
		defer c.Close()
	}
	if err == nil {
		err = use(func(words ...string) client.ValkeyResult { return c.Do(ctx, c.B().Arbitrary(words...).Build()) })
	}
	if err == nil {
		return nil
	}
	// The error for an unknown command quotes its arguments, and those of HELLO include the password, so they are cut
	// off.
	message, _, _ := strings.Cut(err.Error(), ", with args")
	return fmt.Errorf("asking Valkey in pod %s: %s", s.Pod, message)
}

func (b backend) send(ctx context.Context, s member.Server, words ...string) error {
	return b.call(ctx, s, func(do command) error { return do(words...).Error() })
}
