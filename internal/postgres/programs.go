package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// owner is the database's user, as whom a process that runs as root must create files and run programs. A nil owner
// means this process's own user.
type owner struct{ uid, gid int }

// ownerOf returns the user as whom an image that starts as root runs the server: the directory's owner, or else
// postgres. It returns nil if this process is not root.
func ownerOf(dir string) (*owner, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	info, err := os.Stat(dir)
	if err == nil {
		stat, ok := info.Sys().(*syscall.Stat_t)
		if ok && stat.Uid != 0 {
			return &owner{int(stat.Uid), int(stat.Gid)}, nil
		}
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		return nil, api.Refused("the executor runs as root, and the image has no user postgres; " +
			"set runAsUser in the StatefulSet's securityContext")
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	return &owner{uid, gid}, errors.Join(uidErr, gidErr)
}

func (o *owner) give(path string) error {
	if o == nil {
		return nil
	}
	return os.Lchown(path, o.uid, o.gid)
}

// mkdir creates a directory with mode 0700, as PostgreSQL requires, and clears a setgid bit inherited from its parent.
func (o *owner) mkdir(path string) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return errors.Join(os.Chmod(path, 0o700), o.give(path))
}

// write replaces a file atomically and durably.
func (o *owner) write(path string, content []byte) error {
	next := path + ".new"
	if err := o.copyFile(bytes.NewReader(content), next); err != nil {
		return err
	}
	if err := os.Rename(next, path); err != nil {
		return err
	}
	return syncDirs(filepath.Dir(path))
}

// programs runs PostgreSQL's and pgBackRest's programs as the database's user.
type programs struct {
	*owner
	// temp is a private directory for the server's socket, lock files and configuration.
	temp string
	bin  string
	env  []string
}

func newPrograms(o *owner, superuser string) (*programs, error) {
	temp, err := os.MkdirTemp("", "drydock-")
	if err != nil {
		return nil, err
	}
	// The image's PG* variables are dropped. They describe the live server, and PGBACKREST_* could point at other
	// directories.
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") })
	env = append(env, "LC_ALL=C", "TZ=UTC", "HOME="+temp, "PGHOST="+temp, "PGPORT=5432", "PGUSER="+cmp.Or(superuser, "postgres"))
	return &programs{owner: o, temp: temp, env: env}, o.give(temp)
}

func (p *programs) close() { _ = os.RemoveAll(p.temp) } // Anything left is deleted with the pod.

// find locates the PostgreSQL programs of the backup's major version.
func (p *programs) find(ctx context.Context, configured, version string) error {
	dirs := []string{configured}
	if configured == "" {
		onPath, _ := exec.LookPath("postgres") // If it is not on the PATH, the other directories are tried.
		onPath, _ = filepath.EvalSymlinks(onPath)
		dirs = []string{filepath.Dir(onPath), "/usr/lib/postgresql/" + version + "/bin", "/usr/pgsql-" + version + "/bin"}
	}
	for _, dir := range dirs {
		out, err := p.run(p.command(ctx, dir+"/postgres", "--version"))
		if err != nil || !strings.Contains(out, ") "+version+".") {
			continue
		}
		for _, name := range []string{"psql", "pg_amcheck", "pg_checksums", "pg_controldata", "pg_waldump"} {
			if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
				return api.Refused("the image has no %s in %s; it needs all the programs of PostgreSQL 14 or later", name, dir)
			}
		}
		p.bin = dir
		return nil
	}
	return api.Refused("the backups are of PostgreSQL %s, which the image does not have; set the target's image or programs", version)
}

// command prepares a program that is killed, with all its children, when ctx ends.
func (p *programs) command(ctx context.Context, path string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, path, args...)
	command.Dir, command.Env, command.WaitDelay = p.temp, slices.Clone(p.env), 10*time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	if p.owner != nil {
		// The pod's supplementary groups are kept, because reading the repository may depend on them.
		command.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(p.uid), Gid: uint32(p.gid), NoSetGroups: true}
	}
	return command
}

// tool prepares one of PostgreSQL's programs.
func (p *programs) tool(ctx context.Context, name string, args ...string) *exec.Cmd {
	return p.command(ctx, filepath.Join(p.bin, name), args...)
}

// run runs a command and returns its standard output, even if it fails. The error includes the program's own message.
func (p *programs) run(command *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	command.Stderr = &stderr
	if command.Stdout == nil {
		command.Stdout = &stdout
	}
	if err := command.Run(); err != nil {
		said := cmp.Or(strings.TrimSpace(stderr.String()), stdout.String())
		at := strings.Index(said, "ERROR")
		if at > 0 {
			said = said[at:] // Skip the warnings that precede the error.
		}
		return stdout.String(), fmt.Errorf("%s: %w: %s", filepath.Base(command.Path), err, brief(said))
	}
	return stdout.String(), nil
}

// brief shortens a program's message. It leaves out the headers and the body that pgBackRest quotes from a failed
// request, in which a bucket may repeat the access key.
func brief(text string) string {
	text, _, _ = strings.Cut(text, "*** Request Headers")
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " "))
}

// lines is a writer that calls each for every complete line.
type lines struct {
	each func(string)
	rest []byte
}

func (l *lines) Write(text []byte) (int, error) {
	l.rest = append(l.rest, text...)
	for {
		line, rest, whole := bytes.Cut(l.rest, []byte("\n"))
		if !whole {
			return len(text), nil
		}
		l.each(string(line))
		l.rest = rest
	}
}
