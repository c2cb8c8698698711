package graph

import "slices"

// Detach ends the tie between each follower and subject for which apart is true, so that keeping the subject no longer
// keeps that follower.
func (g *Graph) Detach(apart func(subject, follower *Node) bool) {
	for _, repo := range g.Repositories {
		for _, subject := range repo.Revisions {
			if len(subject.Followers()) == 0 {
				continue
			}
			details := subject.ownDetails()
			details.followers = slices.DeleteFunc(details.followers, func(follower *Node) bool { return apart(subject, follower) })
		}
	}
}
