package api

import (
	"regexp"
	"time"
)

// WorkflowRegistryUsage is the operation that measures where a registry's space is.
const WorkflowRegistryUsage = "RegistryUsage"

// RegistryUsageRequest asks where a registry's space is. The operation changes nothing. Its report is a
// RegistryUsageReport, and it also stores a RegistryUsageItem for each row, which WorkflowListItems returns.
type RegistryUsageRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
	// Repos are patterns, matched like those of a Retention rule. If there are any, the report lists only the matching
	// repositories, and also their tags.
	Repos []string `json:"repos,omitempty"`
	// KeepUntagged counts manifests without a tag as live. It is always so for a target that keeps them.
	KeepUntagged bool `json:"keepUntagged,omitempty"`
	// Since asks for the growth over about this long, such as 30d. The report then compares the store with an earlier
	// run of this operation that selected no repositories.
	Since Duration `json:"since,omitempty"`
}

func (RegistryUsageRequest) Workflow() string { return WorkflowRegistryUsage }

func (r RegistryUsageRequest) TargetName() string { return r.Target }

func (r RegistryUsageRequest) Validate() error {
	if r.Since < 0 {
		return BadInput("since (--since) cannot be negative; write it like 30d")
	}
	if err := ValidateRepoPatterns(r.Repos); err != nil {
		return err
	}
	return ValidateTarget(r.Target)
}

// ValidateRepoPatterns checks the patterns by which a request selects repositories.
func ValidateRepoPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if pattern == "" {
			return BadInput("repos (--repo) has an empty pattern; give a repository's name, or a regular expression such as 'team/.*'")
		}
		if _, err := regexp.Compile(pattern); err != nil {
			return BadInput("repos (--repo): %.200q is not a regular expression such as 'team/.*': %.200v", pattern, err)
		}
	}
	return nil
}

// RegistryUsageReport holds the fields that a measurement adds to the Status in its result. Each list has the largest
// entry first, and the field after it counts the entries that did not fit.
type RegistryUsageReport struct {
	// Totals describes the whole store, even if the request selects repositories.
	Totals StoreSpace `json:"totals"`
	// Volume is nil for a store that has no fixed size.
	Volume *VolumeSpace `json:"volume,omitempty"`
	// Growth is set if the request has Since, and there is an earlier run to compare with.
	Growth *StoreGrowth `json:"growth,omitempty"`

	// Repositories has a row for each repository that the request selects.
	Repositories        []RepositorySpace `json:"repositories"`
	RepositoriesOmitted int64             `json:"repositoriesOmitted,omitempty"`
	// Prefixes groups the repositories by the first element of their names. It is empty if the request selects
	// repositories.
	Prefixes        []RepositorySpace `json:"prefixes,omitempty"`
	PrefixesOmitted int64             `json:"prefixesOmitted,omitempty"`
	// Tags is empty unless the request selects repositories. A signature's tag is counted with the image that it signs.
	Tags        []TagSpace `json:"tags,omitempty"`
	TagsOmitted int64      `json:"tagsOmitted,omitempty"`

	// PullsKnownSince is when the gate began to record pulls. It is zero if that is
	// unknown.
	PullsKnownSince time.Time `json:"pullsKnownSince,omitzero"`
	// Warnings name what is damaged, unknown or surprising, with its path.
	Warnings []Warning `json:"warnings"`
	// WarningsOmitted counts the warnings that did not fit.
	WarningsOmitted int64 `json:"warningsOmitted,omitempty"`
	// Requests counts the requests that this run made, if the registry is in a bucket.
	Requests BucketRequests `json:"requests,omitzero"`
}

// StoreSpace divides the data of a store's blobs and uploads. Each byte is counted once, so Bytes is the sum of
// OwnBytes, SharedBytes, GarbageBytes, SetAsideBytes, UploadBytes and InDoubtBytes.
type StoreSpace struct {
	Bytes int64 `json:"bytes"`
	// OwnBytes are live in exactly one repository, and SharedBytes in several.
	OwnBytes    int64 `json:"ownBytes"`
	SharedBytes int64 `json:"sharedBytes"`
	// GarbageBytes are needed by no tag. UnlinkedBytes is the part of them that belongs to no repository.
	GarbageBytes  int64 `json:"garbageBytes"`
	UnlinkedBytes int64 `json:"unlinkedBytes"`
	// SetAsideBytes are kept only for an undo window that is still open.
	SetAsideBytes int64 `json:"setAsideBytes"`
	// UploadBytes belong to pushes that have not finished.
	UploadBytes int64 `json:"uploadBytes"`
	// InDoubtBytes are needed by no known image, but are kept because of a problem that the warnings describe.
	InDoubtBytes int64 `json:"inDoubtBytes"`

	Repositories int64 `json:"repositories"`
	Tags         int64 `json:"tags"`
}

// VolumeSpace is the size of the volume that holds a store, and how much of it the registry can still write.
type VolumeSpace struct {
	CapacityBytes int64 `json:"capacityBytes"`
	FreeBytes     int64 `json:"freeBytes"`
}

// StoreGrowth says how the whole store has changed since an earlier run.
type StoreGrowth struct {
	// From is when the earlier run measured the store, and To is when this one did.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Bytes is how much the store grew between the two. It is negative if the store shrank.
	Bytes int64 `json:"bytes"`
	// BytesPerDay is the average rate of that change.
	BytesPerDay int64 `json:"bytesPerDay"`
	// FullAt is when the volume will be full at that rate. It is zero if the store has no fixed size, or if that would
	// take more than a hundred years.
	FullAt time.Time `json:"fullAt,omitzero"`
}

// RepositorySpace is the space of one repository, or of all repositories under one prefix taken together.
type RepositorySpace struct {
	Name string `json:"name"`
	// OwnBytes are live, and needed by no other repository. SharedBytes are live here and in another repository.
	OwnBytes    int64 `json:"ownBytes"`
	SharedBytes int64 `json:"sharedBytes"`
	// GarbageBytes are needed by no tag. Garbage that several repositories link is counted in only one of them.
	GarbageBytes int64 `json:"garbageBytes"`
	UploadBytes  int64 `json:"uploadBytes"`
	Tags         int64 `json:"tags"`
	// GrowthBytes is how much the sum of the four sizes has changed since the run of the report's Growth. It is left out
	// if that run's row is no longer stored. A repository or prefix that has gone since has a row with no other size.
	GrowthBytes *int64 `json:"growthBytes,omitempty"`
	// LastPush and LastPull are zero if none is known.
	LastPush time.Time `json:"lastPush,omitzero"`
	LastPull time.Time `json:"lastPull,omitzero"`
}

// Bytes is the size by which repositories are sorted.
func (r RepositorySpace) Bytes() int64 {
	return r.OwnBytes + r.SharedBytes + r.GarbageBytes + r.UploadBytes
}

// TagSpace is the space of one tag's image, with its children and signatures.
type TagSpace struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag"`
	Digest     string `json:"digest"`
	// OwnBytes are needed by no other tag of any repository. SharedBytes are the rest of the image.
	OwnBytes    int64 `json:"ownBytes"`
	SharedBytes int64 `json:"sharedBytes"`
	// LastPush and LastPull are zero if none is known.
	LastPush time.Time `json:"lastPush,omitzero"`
	LastPull time.Time `json:"lastPull,omitzero"`
}

// Bytes is the size by which tags are sorted.
func (t TagSpace) Bytes() int64 { return t.OwnBytes + t.SharedBytes }

// RegistryUsageItem is one row of a RegistryUsageReport. Exactly one of its fields is set.
type RegistryUsageItem struct {
	Repository *RepositorySpace `json:"repository,omitempty"`
	Prefix     *RepositorySpace `json:"prefix,omitempty"`
	Tag        *TagSpace        `json:"tag,omitempty"`
}
