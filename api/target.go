package api

// Target is one target of the worker's configuration.
type Target struct {
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	// Owner is who the configuration says looks after it.
	Owner string `json:"owner,omitempty"`
	// HeldBy are the operations that own it, or one of its nodes, now.
	HeldBy []string `json:"heldBy,omitempty"`
	// Last is its latest operation that has ended.
	Last *Status `json:"last,omitempty"`
}

// Finding is the result of one of the doctor's checks. All is well if it has no Problem.
type Finding struct {
	Check   string `json:"check"`
	Detail  string `json:"detail,omitempty"`
	Problem string `json:"problem,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}
