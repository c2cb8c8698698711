package api

// BucketRequests counts the requests that one run made to a bucket, including retries, by the kinds that providers
// charge for. It is zero for a registry on a filesystem.
type BucketRequests struct {
	List int64 `json:"list"`
	// Get includes HEAD requests.
	Get int64 `json:"get"`
	Put int64 `json:"put"`
	// Delete counts requests, each of which deletes up to 1,000 objects.
	Delete int64 `json:"delete"`
}

// Total returns the number of requests of all kinds.
func (r BucketRequests) Total() int64 { return r.List + r.Get + r.Put + r.Delete }
