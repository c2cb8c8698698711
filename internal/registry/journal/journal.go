// Package journal is the stored record of what a collection set aside for undo. The blobs stay where they are, and no
// collection removes them while their journal's window is open. The journal lists the links that bring them back.
// The records of holds are journals too, of images that are still in the registry.
package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
)

// Dir holds one file for each collection, whose names sort by time, and the records of holds.
const Dir = claim.Dir + "/undo"

// Format is the version that this program writes for a collection. It must go on reading all earlier ones.
const Format = 1

// nameLayout formats the start of a collection as the name of its journal.
const nameLayout = "20060102T150405.000000000Z"

// readers is how many journals are read at once. A week of nightly collections leaves seven.
const readers = 8

// Journal lists what one collection set aside, and everything that those images need.
type Journal struct {
	// Path is relative to the root.
	Path   string    `json:"-"`
	Format int       `json:"format"`
	Until  time.Time `json:"until"`
	// Operation is the collection's ID. Journals of earlier versions have none.
	Operation string `json:"operation,omitempty"`
	// Default is set if nobody asked for this window, so that it gives way when the volume needs the room.
	Default bool `json:"default,omitempty"`
	// Erasing has the manifests that an erasure is taking out of this journal and all older ones. An erasure that finishes
	// leaves no journal that lists their links.
	Erasing []layout.Digest `json:"erasing,omitempty"`
	// Hold is set if this is the record of a hold, which then lasts until Until.
	Hold *Hold `json:"hold,omitempty"`
	// Blobs were set aside. Needs are other blobs of the same images that were still in use. Both are kept until Until.
	Blobs        []layout.Digest `json:"blobs,omitempty"`
	Needs        []layout.Digest `json:"needs,omitempty"`
	Repositories []Repository    `json:"repositories,omitempty"`
}

// Repository lists links in the order in which they are put back.
type Repository struct {
	Name      string `json:"name"`
	Layers    []Link `json:"layers,omitempty"`
	Manifests []Link `json:"manifests,omitempty"`
	Tags      []Tag  `json:"tags,omitempty"`
}

// Link is a layer's or manifest's link.
type Link struct {
	Digest layout.Digest `json:"digest"`
	// Target is the link's content, if that is not Digest.
	Target layout.Digest `json:"target,omitempty"`
}

// Tag is a removed tag, with the times by which retention ranks it.
type Tag struct {
	Name   string        `json:"name"`
	Digest layout.Digest `json:"digest"`
	Pushed time.Time     `json:"pushed"`
	Used   time.Time     `json:"used"`
	// Rule says what removed the tag. Journals of earlier versions have none.
	Rule string `json:"rule,omitempty"`
}

// New starts the journal of a collection.
func New(start time.Time, window time.Duration) *Journal {
	start = start.UTC()
	return &Journal{Path: Dir + "/" + start.Format(nameLayout) + ".json", Format: Format, Until: start.Add(window)}
}

// ID is what a user selects the journal by: its collection's ID, or else its own name.
func (j *Journal) ID() string { return cmp.Or(j.Operation, j.name()) }

// Started returns when the collection started, or the zero time if the journal was renamed.
func (j *Journal) Started() time.Time {
	if j.Hold != nil {
		return j.Hold.PlacedAt
	}
	started, _ := time.Parse(nameLayout, j.name())
	return started
}

func (j *Journal) name() string { return strings.TrimSuffix(path.Base(j.Path), ".json") }

// Files is the part of a store that holds the journals.
type Files interface {
	List(ctx context.Context, dir string) ([]string, error)
	ReadFile(ctx context.Context, name string, limit int64) ([]byte, error)
}

// ReadAll returns the journals of collections, oldest first. It calls unreadable for each one that is damaged or cannot be
// read, and with Dir if they cannot be listed.
func ReadAll(ctx context.Context, files Files, unreadable func(path string, err error)) []*Journal {
	return readWanted(ctx, files, func(name string) bool { return HoldID(name) == "" }, unreadable)
}

func readWanted(ctx context.Context, files Files, wanted func(name string) bool, unreadable func(string, error)) (journals []*Journal) {
	names, err := files.List(ctx, Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		unreadable(Dir, err)
	}
	var all []*Journal
	for _, name := range names {
		if strings.HasSuffix(name, ".json") && !strings.HasPrefix(name, ".") && wanted(name) {
			all = append(all, &Journal{Path: Dir + "/" + name})
		}
	}
	failures := make([]error, len(all))
	// Every journal is tried even after ctx has ended, so that none looks empty without having been read.
	parallel.Each(context.WithoutCancel(ctx), len(all), readers, func(i int) { failures[i] = all[i].read(ctx, files) })
	for i, j := range all {
		if failures[i] == nil {
			journals = append(journals, j)
		} else if !errors.Is(failures[i], fs.ErrNotExist) {
			unreadable(j.Path, failures[i])
		}
	}
	return journals
}

func (j *Journal) read(ctx context.Context, files Files) error {
	content, err := files.ReadFile(ctx, j.Path, math.MaxInt64)
	if err != nil {
		return err
	}
	isHold, newest := HoldID(j.Path) != "", Format
	if isHold {
		newest = HoldFormat
	}
	switch err := json.Unmarshal(content, j); {
	case j.Format > newest:
		return fmt.Errorf("the journal has format %d, but this version of Drydock reads only format %d", j.Format, newest)
	case err != nil:
		return err
	case isHold && (j.Format < HoldFormat || j.Until.IsZero() || !j.Hold.valid() || !j.valid()):
		return errors.New("the file is not a valid hold")
	case !isHold && (j.Format < 1 || j.Until.IsZero() || j.Hold != nil || !j.valid()):
		return errors.New("the file is not a valid undo journal")
	}
	return nil
}

// valid reports whether every name and digest in the journal is well formed, and so is safe to use in a path.
func (j *Journal) valid() bool {
	return !slices.ContainsFunc(j.Blobs, malformed) && !slices.ContainsFunc(j.Needs, malformed) &&
		!slices.ContainsFunc(j.Repositories, Repository.malformed)
}

func (r Repository) malformed() bool {
	return !layout.IsRepository(r.Name) || slices.ContainsFunc(r.Layers, Link.malformed) ||
		slices.ContainsFunc(r.Manifests, Link.malformed) || slices.ContainsFunc(r.Tags, Tag.malformed)
}

func (l Link) malformed() bool { return malformed(l.Digest) || l.Target != "" && malformed(l.Target) }

func (t Tag) malformed() bool { return !layout.IsTag(t.Name) || malformed(t.Digest) }

func malformed(d layout.Digest) bool {
	_, ok := layout.ParseDigest(string(d))
	return !ok
}

// Content is the digest that the link file holds.
func (l Link) Content() layout.Digest { return cmp.Or(l.Target, l.Digest) }
