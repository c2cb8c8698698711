// Package member decides whether a database member can be removed safely, and defines the Backend interface through
// which it is emptied. Each supported database has a package below this one.
package member

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Backend talks to a database about one of its members. It keeps no state and no connection between calls, and any call
// may be repeated. An api.Error is final. Any other error means that the answer is unknown, and the call is retried.
type Backend interface {
	// Inspect identifies the member, and says whether the others could do without it. It changes nothing.
	Inspect(ctx context.Context) (Standing, error)
	// Start begins to empty the member, and returns a name for the move that Check understands. If a move is already
	// under way, it starts no other.
	Start(ctx context.Context, who Identity) (move string, err error)
	// Check reads how far the member has been emptied. The move is "" if none is known to have started.
	Check(ctx context.Context, who Identity, move string) (Progress, error)
	// Stop cancels the move, and returns nil once no move from the member is under way. Data that has moved is not
	// moved back.
	Stop(ctx context.Context, who Identity) error
	// Forget removes an emptied member, whose process has ended, from the other members' lists. It returns nil once
	// none of them lists it.
	Forget(ctx context.Context, who Identity) error
}

// Identity is a member as its database knows it.
type Identity struct {
	ID string `json:"id"`
	// Cluster is the ID of the member's cluster. An empty replacement pod may start a new cluster, which has another
	// ID.
	Cluster string         `json:"cluster,omitempty"`
	Role    api.MemberRole `json:"role"`
}

// Standing is a member's role in its database and the state of its peers. The fields that change from moment to moment
// are left out of its JSON, so that a stale value is never stored.
type Standing struct {
	Identity
	// Failed is set if the database has marked the member as failed.
	Failed bool `json:"-"`
	// Obstacle is a reason, particular to this kind of database, why the member cannot be emptied now.
	Obstacle string `json:"-"`

	// Others counts the other voting members. Healthy counts those of them that answer and follow the same leader.
	Others, Healthy int `json:"-"`
	// Seats is the size of the cluster once the member has gone. A quorum is a majority of that number.
	Seats int `json:"-"`

	// Size counts the database's members, this one included. It is zero if the backend does not count them.
	Size Size `json:"-"`
	// Vacancy says that the database is short of a member, or is "" if it is at full strength.
	Vacancy string `json:"-"`

	// Holds is how much a data member has to move, counted in Unit, such as "shards".
	Holds int64  `json:"holds,omitempty"`
	Unit  string `json:"unit,omitempty"`
	// Needed is how many other members it takes to hold the data, and Available is how many could receive it.
	Needed, Available int `json:"-"`

	// Seat is the place in the cluster that a replacement takes.
	Seat Seat `json:"seat,omitzero"`
	// Next tells the user how to join an empty replacement pod to the database.
	Next string `json:"next,omitempty"`
}

// Progress is the state of a move.
type Progress struct {
	// Empty is set if the database needs nothing that the member holds. It is the proof that allows deleting the PVC.
	Empty bool
	// Moving is set while the move is under way, and the caller only has to wait.
	Moving bool
	// Left counts what the member still holds.
	Left int64
	// Waiting says what is delaying the move. Failure says why the move ended without emptying the member.
	Waiting, Failure string
}

// Server is a pod of the database.
type Server struct {
	Pod      string
	Hostname string
	Labels   map[string]string
	// IP is the pod's address, which it has even while its server does not run.
	IP string
	// Address is host:port, or "" if the server does not run.
	Address string
	// Leaving is set if the server's pod or PVC is being deleted. It still votes, but must not be given data.
	Leaving bool
}

// Access is how a backend reaches its database.
type Access struct {
	Self Server
	// Peers are the other members that are running and are not about to stop.
	Peers []Server
	// Coordinators are the servers that take administrative calls. Only ArangoDB has them.
	Coordinators []Server

	Username, Password string
	// TLS is nil for plain connections. In its ServerName, {pod} stands for a server's pod.
	TLS *tls.Config
}

// TLSFor returns the TLS settings for a connection to one server, or nil for a plain connection.
func (a Access) TLSFor(s Server) *tls.Config {
	if a.TLS == nil {
		return nil
	}
	config := a.TLS.Clone()
	host, _, _ := net.SplitHostPort(s.Address) // A server that is not running has no address, and so no host.
	config.ServerName = cmp.Or(strings.ReplaceAll(config.ServerName, "{pod}", s.Pod), host)
	return config
}

// Patience is how long a server has to answer.
const Patience = 10 * time.Second

// Answers calls ask for every element concurrently, so that several unreachable servers cost only one time-out. It
// returns the answers of the calls that succeeded, in order.
func Answers[Asked, Answer any](ctx context.Context, all []Asked, ask func(context.Context, Asked) (Answer, error)) (answers []Answer) {
	results := make([]*Answer, len(all))
	var asking sync.WaitGroup
	for i, one := range all {
		asking.Go(func() {
			if answer, err := ask(ctx, one); err == nil {
				results[i] = &answer
			}
		})
	}
	asking.Wait()
	for _, result := range results {
		if result != nil {
			answers = append(answers, *result)
		}
	}
	return answers
}
