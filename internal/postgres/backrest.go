package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// backrest runs pgBackRest on one stanza of one repository. It never writes there.
type backrest struct {
	*programs
	path, stanza string
	options      []string
}

func newBackrest(ctx context.Context, p *programs, r Repository) (*backrest, error) {
	path, err := exec.LookPath("pgbackrest")
	if err != nil {
		return nil, api.Refused("the image has no pgbackrest on its PATH; set the target's image")
	}
	number := strconv.Itoa(cmp.Or(r.Number, 1))
	b := &backrest{programs: p, path: path, stanza: r.Stanza, options: []string{
		"--no-config", "--stanza=" + r.Stanza, "--repo=" + number, "--log-level-file=off", "--log-level-stderr=warn",
	}}
	if r.Secret != "" {
		if err := p.copySecret(r.Secret, r.ConfigDir); err != nil {
			return nil, err
		}
	}
	if r.ConfigDir != "" {
		b.options = append(b.options, "--config-include-path="+r.ConfigDir)
	}
	if r.Path != "" {
		b.options = append(b.options, "--repo"+number+"-type=posix", "--repo"+number+"-path="+r.Path)
	}
	if r.Host == nil {
		return b, nil
	}
	reach, err := r.Host.reach(ctx, p, path, "--repo"+number+"-host")
	b.options = append(b.options, reach...)
	return b, err
}

// call prepares a command whose standard output is only its answer.
func (b *backrest) call(ctx context.Context, args ...string) *exec.Cmd {
	return b.command(ctx, b.path, slices.Concat(b.options, []string{"--log-level-console=off"}, args)...)
}

// onData are the options of a command that works on a data directory. They overrule whatever the
// user's configuration says of the real one.
func (b *backrest) onData(data string) []string {
	return []string{"--pg1-path=" + data, "--reset-pg1-host", "--lock-path=" + filepath.Join(b.temp, "lock")}
}

func (b *backrest) archiveGet(ctx context.Context, data, name, to string) *exec.Cmd {
	return b.call(ctx, append(b.onData(data), "--no-archive-async", "archive-get", name, to)...)
}

// restoreCommand is archiveGet for PostgreSQL, which fills in %f and %p and gives it to a shell.
func (b *backrest) restoreCommand(data string) string {
	args := b.archiveGet(context.Background(), data, "", "").Args
	words := make([]string, len(args)-2)
	for i := range words {
		words[i] = "'" + strings.NewReplacer("'", `'\''`, "%", "%%").Replace(args[i]) + "'"
	}
	return strings.Join(words, " ") + ` "%f" "%p"`
}

var restoredShare = regexp.MustCompile(`restore file .*, ([0-9.]+)%\)`)

// restore writes a backup's files into data, and nowhere else: links become directories. It leaves out
// the recovery settings, so that none stay behind in the result.
func (b *backrest) restore(ctx context.Context, label, data string, processes int, done func(share float64)) error {
	command := b.command(ctx, b.path, slices.Concat(b.options, b.onData(data), []string{
		"--log-level-console=detail", "--process-max=" + strconv.Itoa(max(processes, 1)), "--set=" + label, "--type=none",
		"--no-delta", "--no-link-all", "--reset-link-map", "--reset-db-include", "--reset-db-exclude", "--reset-tablespace-map",
		"--tablespace-map-all=" + filepath.Join(filepath.Dir(data), "tablespaces"), "restore",
	})...)
	command.Stdout = &lines{each: func(line string) {
		if match := restoredShare.FindStringSubmatch(line); match != nil {
			percent, _ := strconv.ParseFloat(match[1], 64) // progress is a courtesy
			done(percent / 100)
		}
	}}
	if _, err := b.run(command); err != nil {
		return fmt.Errorf("restoring backup %s: %w", label, err)
	}
	return nil
}

// errUnverified says nothing of the backups. pgBackRest 2.45 crashes when it verifies through a TLS host.
var errUnverified = errors.New("pgbackrest verify did not finish")

// verify reads the whole stanza. With a label, damage to other backups is passed over.
func (b *backrest) verify(ctx context.Context, label string) error {
	out, err := b.run(b.call(ctx, "--output=text", "--verbose", "verify"))
	if err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", errUnverified, err))
	}
	if found := damage(out, label); len(found) > 0 {
		return api.Failed("pgbackrest verify found damage in stanza %s: %s", b.stanza, brief(strings.Join(found, "; ")))
	}
	return nil
}

var verifiedWAL = regexp.MustCompile(`total WAL checked: (\d+), total valid WAL: (\d+)`)

// damage reads the output of verify, which exits 0 whatever it finds.
func damage(output, label string) (found []string) {
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		wal := verifiedWAL.FindStringSubmatch(line)
		// A backup is built on those whose labels share its first part.
		ours := strings.HasPrefix(line, "backup: "+strings.Split(label, "_")[0])
		if (wal != nil && wal[1] != wal[2]) || (ours && !strings.Contains(line, "status: valid") && !strings.Contains(line, "status: in-progress")) {
			found = append(found, line)
		}
	}
	explained := label != "" && strings.Contains(output, "backup: "+label+", status: valid")
	if found == nil && !explained && !strings.Contains(output, "\nstatus: ok") {
		return []string{cmp.Or(output, "it gave no answer")}
	}
	return found
}
