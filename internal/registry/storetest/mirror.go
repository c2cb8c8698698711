package storetest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/internal/claim"
)

var (
	// usedDir matches the directories whose mtimes say when something was last used.
	usedDir     = regexp.MustCompile(`/(sha\d+(/..)?/[0-9a-f]{64,}|_manifests/tags(/[^/]+)?|_uploads/[^/]+)$`)
	revisionDir = regexp.MustCompile(`^` + Repositories + `/(.+)/_manifests/revisions/(sha\d+)/([0-9a-f]+)$`)
	partDir     = regexp.MustCompile(`/(_manifests|_layers|_uploads)$`)
)

// mirror is a store on a disk, translated into objects.
type mirror struct {
	files map[string]time.Time
	// made holds the objects that stand for what directories say.
	made map[string]madeObject
	// stamps holds the lines of a claim that stand for the files of package stamp.
	stamps string
	// unlike says why the store cannot exist in a bucket.
	unlike string
}

type madeObject struct {
	content  string
	modified time.Time
}

// CopyToBucket gives a new bucket the same store, with the same times. What the mtimes of directories record becomes
// claims, and the empty directory of a manifest becomes its mark. If the store cannot exist in a bucket, it returns nil and
// says why.
func (s *Store) CopyToBucket(create func() *Bucket) (b *Bucket, unlike string) {
	s.T.Helper()
	m := mirror{files: map[string]time.Time{}, made: map[string]madeObject{}}
	dirs := map[string]time.Time{}
	require.NoError(s.T, fs.WalkDir(os.DirFS(s.Root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch info, err := entry.Info(); {
		case err != nil:
			return err
		case info.IsDir():
			dirs[name] = info.ModTime()
		case !info.Mode().IsRegular():
			m.unlike = name + " is neither a file nor a directory"
		case partDir.MatchString(name):
			m.unlike = name + " cannot be read as a directory"
		case strings.HasPrefix(name, ".drydock/stamps.v1/"):
			m.stamps += UseLine(name, info.ModTime())
		case name != ".drydock/claims":
			m.files[name] = info.ModTime()
		}
		return nil
	}))
	if locked := s.lockedAmong(dirs); locked != "" {
		return nil, "a request holds a file lock on " + locked
	}
	if m.translate(dirs); m.unlike != "" {
		return nil, m.unlike
	}
	b = create()
	var writers errgroup.Group
	writers.SetLimit(8)
	for name, modified := range m.files {
		content, err := os.ReadFile(s.Path(name))
		require.NoError(s.T, err)
		writers.Go(func() error { return b.WriteAt(name, content, modified) })
	}
	for name, o := range m.made {
		writers.Go(func() error { return b.WriteAt(name, []byte(o.content), o.modified) })
	}
	require.NoError(s.T, writers.Wait())
	return b, ""
}

func (s *Store) lockedAmong(dirs map[string]time.Time) string {
	s.T.Helper()
	if !claim.Prepared(s.Root) {
		return ""
	}
	table, err := claim.Open(s.Root)
	require.NoError(s.T, err)
	defer table.Close()
	for dir := range dirs {
		locked, err := table.Claimed(dir)
		require.NoError(s.T, err)
		if locked {
			return dir
		}
	}
	return ""
}

func (m *mirror) translate(dirs map[string]time.Time) {
	filled := map[string]bool{}
	for name := range m.files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			filled[dir] = true
		}
	}
	summary := "drydock 1 0\n" + m.stamps
	for dir, modified := range dirs {
		if usedDir.MatchString(dir) {
			summary += UseLine(dir, modified)
		}
		link, linked := m.files[dir+"/link"]
		switch revision := revisionDir.FindStringSubmatch(dir); {
		case partDir.MatchString(dir) && !hasFilledPart(filled, path.Dir(dir)):
			m.unlike = path.Dir(dir) + " has only empty directories"
		case revision != nil && !filled[dir]:
			m.made[".drydock/removed/"+url.QueryEscape(revision[1])+"@"+revision[2]+":"+revision[3]] = madeObject{"removed\n", modified}
		case strings.HasSuffix(dir, "/current") && linked && modified.Sub(link) > time.Minute:
			m.unlike = dir + " shows that only the times of files were copied"
		}
	}
	m.made[".drydock/claims/summary-0000000000000001-COPY"] = madeObject{summary, time.Now()}
}

func hasFilledPart(filled map[string]bool, repo string) bool {
	return filled[repo+"/_manifests"] || filled[repo+"/_layers"] || filled[repo+"/_uploads"]
}

// UseLine is the line of a claim which says that the registry accepted a request for a name.
func UseLine(name string, at time.Time) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x a %d\n", sum[:8], at.UnixNano())
}

// Files returns the regular files below a directory.
func (s *Store) Files(dir string) (names []string) {
	s.T.Helper()
	for name, description := range s.Snapshot(dir) {
		if strings.HasPrefix(description, "-") {
			names = append(names, name)
		}
	}
	return names
}
