package member

import "fmt"

// Size is how many members a database lists, and how many of them vote.
type Size struct{ Members, Voters int }

// Staffing is how many members Kubernetes runs for a database.
type Staffing struct {
	// Pods counts the replicas of the members' StatefulSets, and the members' other pods.
	Pods int
	// Declared is set if all of them are replicas of StatefulSets, so that a pod that is gone still counts.
	Declared bool
}

// Vacancy says that a database is short of a member, or returns "" if it is not. It is read from the live state and not
// from Drydock's records, so it ends as soon as anyone joins the replacement or scales the StatefulSet down.
func (s Size) Vacancy(wanted Staffing) string {
	// Nobody chooses an even number of voters without saying so, because it survives no more failures than one fewer.
	// That tells a replacement that was never promoted from a learner that is meant to stay one.
	even := s.Voters > 0 && s.Voters%2 == 0
	switch {
	case s.Members == 0:
		return ""
	case s.Members < wanted.Pods:
		return fmt.Sprintf("only %d of the database's %d pods are members of it", s.Members, wanted.Pods)
	case even && s.Voters < wanted.Pods:
		return fmt.Sprintf("only %d of the database's %d pods are voting members", s.Voters, wanted.Pods)
	case even && !wanted.Declared:
		return fmt.Sprintf("the database has an even number of voting members (%d)", s.Voters)
	}
	return ""
}
