package registry

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const gitLabLocks = "docker/registry/lockfiles/"

// pushMany pushes 20 images under one tag, or by digest, into a number of repositories.
func pushMany(s *st.Store, repositories int, tag string) (images []st.Content) {
	for i := range 20 {
		images = append(images, s.Push(fmt.Sprint("library/app", i%repositories), tag, st.Image(fmt.Sprint(i))))
	}
	return images
}

func requireRefused(s *st.Store, opts Options, want string) {
	s.T.Helper()
	before := s.Snapshot("docker")
	for _, opts.DryRun = range []bool{true, false} {
		report, _, err := collectBoth(s, 0, withDefaults(opts))

		require.Equal(s.T, api.CauseRefused, api.CauseOf(err))
		require.ErrorContains(s.T, err, want)
		require.Empty(s.T, report.Note)
		require.Equal(s.T, before, s.Snapshot("docker"))
	}
}

func TestGitLabsDatabaseIsRefusedEvenWithConsent(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "imported", "v1", "v2")
	newer := st.Layer("pushed after the import")
	s.Write(st.BlobDir(newer.Digest)+"/data", string(newer.Body))
	s.Write(gitLabLocks+"database-in-use", `{"version":1}`)
	s.Age(old)
	const want = "GitLab's own online garbage collection"

	requireRefused(s, Options{Request: Request{AllowMostlyUntagged: true}}, want)
	s.Write(gitLabLocks+"filesystem-in-use", `{"version":1}`)
	requireRefused(s, Options{}, want)
	s.Remove(st.Repositories)
	requireRefused(s, Options{}, want)
}

func TestGitLabWithoutItsDatabaseIsCollected(t *testing.T) {
	s := st.New(t)
	images := pushMany(s, 1, "latest")
	s.Write(gitLabLocks+"filesystem-in-use", `{"version":1}`)

	collectOld(s, Options{})

	s.Freed(images[0])
}

func TestRegistryStoreThatNoTagAccountsForNeedsConsent(t *testing.T) {
	for name, build := range map[string]func(s *st.Store){
		"no tag in any repository": func(s *st.Store) { pushMany(s, 5, "") },
		"every tag deleted": func(s *st.Store) {
			pushMany(s, 2, "latest")
			s.Remove(st.TagDir("library/app0", "latest"))
			s.Remove(st.TagDir("library/app1", "latest"))
		},
		"a few tags elsewhere": func(s *st.Store) {
			pushMany(s, 1, "")
			s.Push("other", "v1", st.Image("tagged", st.Layer(strings.Repeat("most of the bytes", 10_000))))
		},
		"one large image": func(s *st.Store) {
			pushMany(s, 5, "latest")
			s.Push("models", "", st.Image("model", st.Layer(strings.Repeat("x", 1<<20))))
		},
		"tags from before the database": func(s *st.Store) {
			s.Push("library/app0", "v1", st.Image("from before"))
			pushMany(s, 1, "")
			s.Age(old)
			s.AgeTree(st.TagDir("library/app0", ""), 100*day)
		},
		"only layers": func(s *st.Store) {
			for i := range 20 {
				require.NoError(s.T, s.PutBlob(fmt.Sprint("app", i%5), st.Layer(fmt.Sprint(i))))
			}
		},
		"blobs without a repository": func(s *st.Store) {
			s.Push("imported", "v1", st.Image("imported"))
			pushMany(s, 5, "latest")
			s.Remove(st.Repositories + "/library")
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				build(s)
				if name != "tags from before the database" {
					require.Zero(t, collect(s, Options{}).Removed, "a run that would remove nothing is not refused")
					s.Age(old)
				}

				requireRefused(s, Options{}, "--allow-mostly-untagged")
				requireRefused(s, withWindow(Options{}), "--allow-mostly-untagged")

				require.Positive(t, collect(s, Options{Request: Request{AllowMostlyUntagged: true}}).Removed.Blobs)
			})
		})
	}
}

func TestRegistryOrdinaryGarbageNeedsNoConsent(t *testing.T) {
	for name, build := range map[string]func(s *st.Store) Options{
		"a tag that was overwritten": func(s *st.Store) Options {
			pushMany(s, 1, "latest")
			return Options{}
		},
		"tags that were deleted": func(s *st.Store) Options {
			pushMany(s, 1, "latest")
			s.Push("library/app0", "v1", st.Image("kept"))
			s.Remove(st.TagDir("library/app0", "latest"))
			return Options{}
		},
		"every image deleted, as by digest": func(s *st.Store) Options {
			for i, image := range pushMany(s, 2, "latest") {
				s.Remove(st.RevisionDir(fmt.Sprint("library/app", i%2), image.Digest) + "/link")
			}
			s.Remove(st.TagDir("library/app0", "latest"))
			s.Remove(st.TagDir("library/app1", "latest"))
			return Options{}
		},
		"manifests that were deleted": func(s *st.Store) Options {
			for _, image := range pushMany(s, 1, "") {
				s.Remove(st.RevisionDir("library/app0", image.Digest) + "/link")
			}
			return Options{}
		},
		"abandoned pushes": func(s *st.Store) Options {
			s.Push("app", "v1", st.Image("kept"))
			for i := range 20 {
				require.NoError(s.T, s.PutBlob(fmt.Sprint("new", i%5), st.Layer(fmt.Sprint(i))))
				s.Push("app", "", st.Image(fmt.Sprint("its index never came ", i)))
			}
			return Options{}
		},
		"a registry that is pulled by digest": func(s *st.Store) Options {
			pushMany(s, 5, "")
			s.Write(st.BlobDir(st.Layer("loose").Digest)+"/data", "loose")
			return Options{Request: Request{KeepUntagged: true}}
		},
		"blobs that outlived their links": func(s *st.Store) Options {
			pushMany(s, 1, "latest")
			s.Age(old)
			s.AgeTree(st.Blobs, 0)
			collect(s, Options{})
			collect(s, Options{})
			return Options{}
		},
		"what is set aside": func(s *st.Store) Options {
			pushMany(s, 1, "latest")
			collectOld(s, withWindow(Options{}))
			s.Push("by-digest", "", st.Image("garbage"))
			return Options{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				require.Positive(t, collectOld(s, build(s)).Removed.Blobs)
			})
		})
	}
}

func TestWhatWasPutBackOrIsPurgedNeedsNoConsent(t *testing.T) {
	s := st.New(t)
	images := pushMany(s, 1, "latest")
	collectOld(s, withWindow(Options{}))
	undo(s)

	collectLater(s, 3*day, withWindow(Options{}))
	collectLater(s, 30*day, Options{})

	s.Freed(images[:19]...)
}

func TestWhatAnInterruptedRunLeftNeedsNoConsent(t *testing.T) {
	for _, killed := range []bool{false, true} {
		s := st.New(t)
		images := pushMany(s, 1, "latest")
		s.Age(old)
		ctx, cancel := context.WithCancel(t.Context())
		var atKill []byte
		r := newRig(s.Root)
		r.Removers = 1
		unlink := r.Unlink
		r.Unlink = func(name string) error {
			if path.Base(name) == "data" { // This is the first blob, so every link has been removed.
				atKill, _ = os.ReadFile(s.Path(condemnedFile))
				cancel()
			}
			return unlink(name)
		}
		_, _, err := collectFrom(ctx, r, withDefaults(Options{}), nil)
		require.ErrorIs(t, err, context.Canceled)
		if killed {
			s.Write(condemnedFile, string(atKill))
		}

		collect(s, Options{})

		s.Freed(images[:19]...)
		require.NoFileExists(t, s.Path(condemnedFile))
	}
}
