package api

// Removed counts what a collection removed, or in a dry run would remove.
type Removed struct {
	Tags         int64 `json:"tags"`
	Manifests    int64 `json:"manifests"`
	Blobs        int64 `json:"blobs"`
	Uploads      int64 `json:"uploads"`
	Repositories int64 `json:"repositories"`
	Bytes        int64 `json:"bytes"`
}

// RegistryGCReport is what a collection adds to the common result.
type RegistryGCReport struct {
	DryRun   bool      `json:"dryRun"`
	Removed  Removed   `json:"removed"`
	Warnings []Warning `json:"warnings"`
}

// ExpiredTag is a tag that retention removes.
type ExpiredTag struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag"`
	Digest     string `json:"digest"`
}

// RegistryCheckReport is what a check adds to the common result.
type RegistryCheckReport struct {
	Deep     bool      `json:"deep"`
	Tags     int64     `json:"tags"`
	Broken   int64     `json:"broken"`
	Warnings []Warning `json:"warnings"`
}

// RegistryUndoReport is what an undo adds to the common result.
type RegistryUndoReport struct {
	Restored Removed   `json:"restored"`
	Warnings []Warning `json:"warnings"`
}
