package program

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// compiledIn returns the directory in which this file was compiled. After -trimpath it is not a real one.
func compiledIn() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(file)
}

// build keeps one program for each architecture in the user's cache directory, where Go finds it up to date the next time.
func (o origin) build(ctx context.Context, arch string, building func()) ([]byte, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New(`there is no "go" on the PATH`)
	}
	dir, unlock, err := lockedDir(arch)
	if err != nil {
		return nil, err
	}
	defer unlock()

	file := filepath.Join(dir, "drydock")
	// With the running program's -trimpath, Go can reuse much of what it compiled for that one.
	args := []string{"build", "-o", file, "-ldflags=-s -w", "-trimpath=" + cmp.Or(setting(o.info, "-trimpath"), "false")}
	env := []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + arch, "GOAMD64=v1"}
	revision, source := setting(o.info, "vcs.revision"), o.checkout(ctx)
	if source == "" {
		if err := o.requireRelease(dir); err != nil {
			return nil, err
		}
		source, revision, args, env = dir, "", append(args, "-mod=mod"), append(env, "GOWORK=off")
	}
	building()
	if _, err := goCommand(ctx, source, env, append(args, fmt.Sprintf("-buildvcs=%t", revision != ""), o.info.Path)...); err != nil {
		return nil, err
	}
	content, built, err := o.read(file, arch)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if now := setting(built, "vcs.revision"); now != revision {
		return nil, fmt.Errorf(`this program is from commit %.12s, and %s is now at %.12s; run "go install ./cmd/drydock" there`,
			revision, source, now)
	}
	return content, nil
}

// lockedDir returns the directory for one architecture. The lock keeps another version from replacing the program there
// before it has been read.
func lockedDir(arch string) (dir string, unlock func(), err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(cache, "drydock", "linux-"+filepath.Base(arch))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", nil, errors.Join(fmt.Errorf("locking %s: %w", dir, err), lock.Close())
	}
	return dir, func() { _ = lock.Close() }, nil
}

// checkout returns the top directory of the program's source, or "" if it is not at hand or the program came from a
// module proxy.
func (o origin) checkout(ctx context.Context) string {
	if o.info.Main.Sum != "" {
		return ""
	}
	for _, dir := range o.dirs {
		found, _ := goCommand(ctx, dir, []string{"GOWORK=off"}, "list", "-m", "-f", "{{.Path}} {{.Dir}}")
		if top, ok := strings.CutPrefix(found, o.info.Main.Path+" "); ok {
			return top
		}
	}
	return ""
}

// requireRelease makes dir a module that requires the running version. "go install" would not do, because it chooses by
// itself where a program for another platform goes.
func (o origin) requireRelease(dir string) error {
	main := o.info.Main
	if !strings.HasPrefix(main.Version, "v") || strings.HasSuffix(main.Version, "+dirty") {
		return errors.New("this program was built from a checkout that cannot be found; run the command inside that checkout")
	}
	module := fmt.Sprintf("module build\n\nrequire %s %s\n", main.Path, main.Version)
	toolchain, _, _ := strings.Cut(strings.ReplaceAll(o.info.GoVersion, " ", "-"), "-")
	if version.IsValid(toolchain) {
		module += "\ngo " + strings.TrimPrefix(toolchain, "go") + "\n"
	}
	// With this line, Go refuses any other source than the running program's.
	var sum string
	if main.Sum != "" {
		sum = fmt.Sprintln(main.Path, main.Version, main.Sum)
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte(module), 0o600), os.WriteFile(filepath.Join(dir, "go.sum"), []byte(sum), 0o600))
}

func goCommand(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir, command.Stderr = dir, &stderr
	command.Env = append(command.Environ(), env...)
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s in %s: %w: %s", args[0], dir, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
