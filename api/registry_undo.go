package api

import "time"

// VerdictSetAside explains an image that an earlier collection removed, and that an undo can still put back.
const VerdictSetAside Verdict = "set-aside"

// RegistryUndoRequest asks to restore what collections with an undo window have set aside. The report is a
// RegistryUndoReport. The operation also stores each SetAsideImage of the report, which WorkflowListItems returns.
type RegistryUndoRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
	// DryRun only reports what would be done, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// List only reports what is set aside, and restores nothing.
	List bool `json:"list,omitempty"`
	// Only, if set, narrows what is restored or listed. Everything else stays set aside.
	Only *UndoSelection `json:"only,omitempty"`
	// Stop scales the registry to zero for the undo, so that it needs no gate. Pulls fail meanwhile.
	Stop bool `json:"stop,omitempty"`
}

func (RegistryUndoRequest) Workflow() string { return WorkflowRegistryUndo }

func (r RegistryUndoRequest) TargetName() string { return r.Target }

func (r RegistryUndoRequest) Validate() error {
	if r.Only != nil {
		if err := r.Only.Validate(); err != nil {
			return err
		}
	}
	return ValidateTarget(r.Target)
}

// UndoSelection names part of what is set aside. Refs and Repos add up, and Operation narrows both. An image is always
// restored with its children and signatures.
type UndoSelection struct {
	// Refs are references such as team/app:v1 or team/app@sha256:HEX. Of a tag that was removed more than once, the
	// latest image is restored.
	Refs []string `json:"refs,omitempty"`
	// Repos are patterns, matched like those of a Retention rule.
	Repos []string `json:"repos,omitempty"`
	// Operation is the ID of a collection, as in SetAsideCollection.
	Operation string `json:"operation,omitempty"`
}

// Validate rejects an empty selection, so that a list that came out empty by mistake does not restore everything.
func (s UndoSelection) Validate() error {
	if len(s.Refs)+len(s.Repos) == 0 && s.Operation == "" {
		return BadInput(`"only" selects nothing; give it refs, repos or operation, or leave it out to put everything back`)
	}
	if s.Operation != "" {
		if err := ValidateID(s.Operation); err != nil {
			return err
		}
	}
	return ValidateRepoPatterns(s.Repos)
}

// RegistryUndoReport holds the fields that an undo adds to the Status in its result.
type RegistryUndoReport struct {
	// DryRun is also set for a list.
	DryRun bool `json:"dryRun"`
	// List is set if the request only asked what is set aside.
	List bool `json:"list,omitempty"`
	// Restored counts what was put back, or in a dry run would be.
	Restored Removed `json:"restored"`
	// Note is a sentence for people about what was put back.
	Note string `json:"note,omitempty"`
	// Collections is filled in only for a list, and has the newest first.
	Collections []SetAsideCollection `json:"collections,omitempty"`
	// CollectionsOmitted counts the collections that did not fit.
	CollectionsOmitted int64 `json:"collectionsOmitted,omitempty"`
	// Images are the tags that were put back. For a list, they are the tags and untagged images that are set aside.
	Images []SetAsideImage `json:"images,omitempty"`
	// ImagesOmitted counts the images that did not fit. WorkflowListItems returns them too.
	ImagesOmitted int64 `json:"imagesOmitted,omitempty"`
	// Warnings name what is damaged, unknown or surprising, with its path.
	Warnings []Warning `json:"warnings"`
	// WarningsOmitted counts the warnings that did not fit.
	WarningsOmitted int64 `json:"warningsOmitted,omitempty"`
	// Requests counts the requests that this run made, if the registry is in a bucket.
	Requests BucketRequests `json:"requests,omitzero"`
}

// SetAsideCollection is what is left to undo of one collection.
type SetAsideCollection struct {
	// Operation is the collection's ID. If the collection recorded none, it is the name of its undo journal.
	Operation string    `json:"operation"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Until is the end of the undo window. The first collection after that time purges what is set aside.
	Until time.Time `json:"until"`
	// Tags and Untagged count the collection's entries in Images.
	Tags     int64 `json:"tags"`
	Untagged int64 `json:"untagged"`
	// Bytes is the size of all blobs that the collection set aside, whatever the request selects.
	Bytes int64 `json:"bytes"`
}

// SetAsideImage is a tag or an untagged image that a collection set aside.
type SetAsideImage struct {
	Repository string `json:"repository"`
	// Tag is empty for an untagged image.
	Tag    string `json:"tag,omitempty"`
	Digest string `json:"digest"`
	// Operation is the ID of the collection that set the image aside.
	Operation string `json:"operation"`
	// Until is the end of its undo window.
	Until time.Time `json:"until"`
	// Replaced is set if the tag now names another image. An undo then restores this one without its tag.
	Replaced bool `json:"replaced,omitempty"`
}

// Ref returns the reference by which an UndoSelection selects the image.
func (i SetAsideImage) Ref() string {
	if i.Tag == "" {
		return i.Repository + "@" + i.Digest
	}
	return i.Repository + ":" + i.Tag
}
