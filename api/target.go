package api

// Target is one target of the worker's configuration.
type Target struct {
	// Name is the target's name in the worker's configuration.
	Name string `json:"name"`
	// Kind is registry, cache, job, members or postgres.
	Kind string `json:"kind"`
	// Namespace is the Kubernetes namespace of the target's workloads.
	Namespace string `json:"namespace,omitempty"`
	// Owner is the person or team that the configuration names as responsible for the target.
	Owner string `json:"owner,omitempty"`
	// HeldBy lists the IDs of the running operations that have reserved the target, or one of its nodes.
	HeldBy []string `json:"heldBy,omitempty"`
	// Last is the status of the most recent operation on the target that has ended.
	Last *Status `json:"last,omitempty"`
}

// Cluster identifies the Kubernetes cluster on which the workers act.
type Cluster struct {
	// ID is the UID of the namespace kube-system.
	ID string `json:"id,omitempty"`
	// Problem says why the worker cannot read that UID, if it cannot.
	Problem string `json:"problem,omitempty"`
	// Name is the chart's clusterName, or else the worker's kubeconfig context. It may be empty.
	Name string `json:"name,omitempty"`
}

// Finding is the result of one check of "drydock doctor". The check passed if Problem is empty.
type Finding struct {
	// Check names what was checked.
	Check string `json:"check"`
	// Detail is what a check that passed has measured, if anything.
	Detail string `json:"detail,omitempty"`
	// Problem says what is wrong.
	Problem string `json:"problem,omitempty"`
	// Remedy says what to do about the problem.
	Remedy string `json:"remedy,omitempty"`
}
