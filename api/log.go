package api

// MaxLogBytes is how much of the end of an executor's log GetLog returns.
const MaxLogBytes = 256 << 10

// LogRequest asks for the log of an operation's executor. A log may hold secrets, and a workflow's result stays in
// Temporal's history, so the log is encrypted for the caller. starter.Client.Log does all of that.
type LogRequest struct {
	ID string `json:"id"`
	// PublicKey is an X25519 key. The workflow returns the text, sealed by HPKE with HKDF-SHA256 and AES-128-GCM.
	PublicKey []byte `json:"publicKey"`
}

// WorkflowFollowLog takes a FollowLogRequest and returns a LogPart. starter.Client.FollowLog calls it until the log ends.
const WorkflowFollowLog = "FollowLog"

// FollowLogRequest asks for the next part of an executor's log.
type FollowLogRequest struct {
	// ID is the operation's ID.
	ID string `json:"id"`
	// PublicKey is the key for which the text is encrypted, as in a LogRequest.
	PublicKey []byte `json:"publicKey"`
	// After is the value of next in the previous part. The workflow then waits up to 30 seconds for more of the log. Without
	// it, the workflow returns the beginning at once.
	After *LogPosition `json:"after,omitempty"`
}

// LogPart is a part of an executor's log.
type LogPart struct {
	// Sealed is the text, encrypted. It may be empty.
	Sealed []byte `json:"sealed"`
	// Next is where the following part begins.
	Next LogPosition `json:"next"`
	// More is set if the following part can be read at once.
	More bool `json:"more,omitempty"`
	// Waiting says why there is no log yet.
	Waiting string `json:"waiting,omitempty"`
	// Done is set if the log is complete, and the operation has ended or needs attention.
	Done bool `json:"done,omitempty"`
}

// LogPosition says how much of an executor's log has been read. It holds nothing of the log's text.
type LogPosition struct {
	// Marks has the last line that was read of each container.
	Marks map[string]LogMark `json:"marks,omitempty"`
	// Container is the container whose line came last.
	Container string `json:"container,omitempty"`
	// Complete is set once the executor has ended, and all of its log has been read.
	Complete bool `json:"complete,omitempty"`
}

// LogMark identifies a line of a container's log.
type LogMark struct {
	// UnixNano is the time at which the container runtime received the line.
	UnixNano int64 `json:"unixNano,string"`
	// N counts the lines with that time, from 1.
	N int `json:"n"`
}
