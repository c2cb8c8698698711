// Command localdemo is "make demo" for a machine that cannot run the test bed. It collects a registry's garbage while pushes
// continue, and then pulls every tag to show that none was damaged. It leaves no process and no file behind.
//
//	localdemo DRYDOCK REGISTRY
//
// The arguments are the paths of the two programs.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
)

const (
	minAge = 10 * time.Second
	// ripe is the age from which garbage is collected. The collector adds two seconds of slack to the minimum age.
	ripe    = minAge + 3*time.Second
	pushers = 3
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, `usage: localdemo DRYDOCK REGISTRY; "make demo" builds both and runs it`)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, os.Args[1], os.Args[2])
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, drydock, distribution string) error {
	dir, err := os.MkdirTemp("", "drydock-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &servers{dir: dir, root: filepath.Join(dir, "store")}
	defer s.stop()
	address, err := s.start(ctx, drydock, distribution)
	if err != nil {
		return err
	}
	c := newClient(address)

	fmt.Println("\n== Demo 1/3: pushing 4 tags 6 times each, as a CI pipeline would; the overwritten images become garbage")
	if err := makeGarbage(ctx, c); err != nil {
		return err
	}
	before, err := stored(s.root)
	if err != nil {
		return err
	}

	fmt.Printf("\n== Demo 2/3: running \"drydock registry gc --root %s --min-age %s --yes\" while more pushes arrive\n", s.root, minAge)
	gc := exec.CommandContext(ctx, drydock, "registry", "gc", "--root", s.root, "--min-age", minAge.String(), "--yes")
	gc.Stdout, gc.Stderr = os.Stdout, os.Stderr
	pushes, err := underPushes(ctx, c, gc)
	if err != nil {
		return err
	}
	after, err := stored(s.root)
	if err != nil {
		return err
	}
	fmt.Printf("%d pushes succeeded during the collection, and none failed.\n", pushes)
	fmt.Printf("The registry's directory held %s before the collection, and holds %s after it.\n", before, after)

	fmt.Println("\n== Demo 3/3: pulling every tag and checking its digests")
	tags, err := c.pullAll(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("All %d tags pull, with the digests that were pushed.\n", tags)
	fmt.Println("\nThe demo now stops its registry and deletes the directory. To free space on your own registry, see docs/tutorial.md.")
	return nil
}

func makeGarbage(ctx context.Context, c *client) error {
	for range 6 {
		for _, tag := range []string{"web:main", "web:staging", "api:main", "api:staging"} {
			if err := c.push(ctx, tag, 10*humanize.MiByte); err != nil {
				return err
			}
		}
	}
	fmt.Printf("Waiting %.0f seconds, until the garbage is old enough to be collected.\n", ripe.Seconds())
	select {
	case <-time.After(ripe):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// underPushes runs the collection while clients push without a pause. It returns the number of pushes that
// overlapped it.
func underPushes(ctx context.Context, c *client, gc *exec.Cmd) (int64, error) {
	var pushes atomic.Int64
	var ended atomic.Bool
	var clients errgroup.Group
	for range pushers {
		clients.Go(func() error {
			for {
				err := c.push(ctx, fmt.Sprintf("nightly:%d", pushes.Add(1)), 64*humanize.KiByte)
				if err != nil || ended.Load() {
					return err
				}
			}
		})
	}
	// A store this small is collected in an instant, so the clients get a head start.
	time.Sleep(time.Second)
	earlier := pushes.Load() - pushers
	err := gc.Run()
	if err != nil {
		err = fmt.Errorf("the collection failed: %w", err)
	}
	ended.Store(true)
	err = errors.Join(err, clients.Wait())
	return pushes.Load() - earlier, err
}

// stored adds up the sizes of the files below root, without Drydock's help.
func stored(root string) (string, error) {
	var total uint64
	err := filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += uint64(info.Size())
		}
		return err
	})
	return humanize.IBytes(total), err
}
