// Package program provides the drydock program in the form that a pod needs: for Linux, for the architecture of the pod's
// node, and linked statically, so that it runs in any image.
package program

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/drydock-ops/drydock/api"
)

// Linux returns the program for an architecture, which is named as in GOARCH and in a node's label kubernetes.io/arch.
// If binary is not empty, it is the file that the user gave with --binary. Otherwise the result is the running program if
// that fits, or else one that Go builds from the same source. Building is called before such a build.
func Linux(ctx context.Context, arch, binary string, building func()) ([]byte, error) {
	running, ok := debug.ReadBuildInfo()
	if !ok {
		return nil, errors.New("this program does not record how it was built; build it with Go's module support")
	}
	return origin{info: running, file: "/proc/self/exe", dirs: []string{compiledIn(), "."}}.linux(ctx, arch, binary, building)
}

// origin is what is known about the running program.
type origin struct {
	info *debug.BuildInfo
	file string
	// dirs may be inside the checkout from which the program was built.
	dirs []string
}

func (o origin) linux(ctx context.Context, arch, binary string, building func()) ([]byte, error) {
	if binary != "" {
		content, _, err := o.read(binary, arch)
		if err != nil {
			return nil, api.BadInput("--binary %s: %v; %s", binary, err, howToBuild(arch))
		}
		return content, nil
	}
	if content, _, err := o.read(o.file, arch); err == nil {
		return content, nil
	}
	content, err := o.build(ctx, arch, building)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, api.Failed("a pod needs a static program for linux/%s, which this one (%s/%s) is not, and building one failed: %v\n"+
			"Pass one with --binary FILE; %s", arch, runtime.GOOS, runtime.GOARCH, err, howToBuild(arch))
	}
	return content, nil
}

func howToBuild(arch string) string {
	return fmt.Sprintf(`to build it, run "CGO_ENABLED=0 GOOS=linux GOARCH=%s go build ./cmd/drydock" in Drydock's source`, arch)
}

// read returns a file and the record of its build, or says why a pod could not run it.
func (o origin) read(file, arch string) ([]byte, *debug.BuildInfo, error) {
	if stat, err := os.Stat(file); err == nil && !stat.Mode().IsRegular() {
		return nil, nil, errors.New("it is not a regular file")
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(content))
	if err != nil || info.Path != o.info.Path {
		return nil, nil, errors.New("it is not a whole drydock program")
	}
	if platform := setting(info, "GOOS") + "/" + setting(info, "GOARCH"); platform != "linux/"+arch {
		return nil, nil, fmt.Errorf("it is for %s, and the node is linux/%s", platform, arch)
	}
	return content, info, checkStatic(content)
}

func checkStatic(content []byte) error {
	file, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		return fmt.Errorf("it is not a Linux program: %w", err)
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			return errors.New("it is linked dynamically, and a pod's image may lack its libraries")
		}
		if segment.Off+segment.Filesz > uint64(len(content)) {
			return errors.New("it is not a whole drydock program")
		}
	}
	return nil
}

func setting(info *debug.BuildInfo, key string) string {
	for _, s := range info.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}
