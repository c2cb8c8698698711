// Package member decides whether a database member may go, and says what that needs of a database.
// Each database has a package below this one.
package member

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Backend is one member's database. It keeps no state and no connection between calls, and any call
// may be repeated. An api.Error is final; any other error means that nothing is known.
type Backend interface {
	// Inspect says who the member is, and how the others would do without it. It changes nothing.
	Inspect(ctx context.Context) (Standing, error)
	// Start begins to empty the member and names that move. If one is under way it starts no other.
	Start(ctx context.Context, who Identity) (move string, err error)
	// Check reads how far the member has been emptied. The move is "" if none is known to have started.
	Check(ctx context.Context, who Identity, move string) (Progress, error)
	// Stop returns nil once no move from the member is under way. What has moved stays moved.
	Stop(ctx context.Context, who Identity) error
	// Forget returns nil once the others no longer list an emptied member, whose process has ended.
	Forget(ctx context.Context, who Identity) error
}

// Identity is a member as its database knows it.
type Identity struct {
	ID string `json:"id"`
	// Cluster tells this database from one that an empty replacement pod has founded.
	Cluster string         `json:"cluster,omitempty"`
	Role    api.MemberRole `json:"role"`
}

// Standing is a member's place in its database. Its JSON leaves out what is true only for the moment.
type Standing struct {
	Identity
	// Failed is set if the database has given the member up.
	Failed bool `json:"-"`
	// Obstacle is a reason of the database's own why the member cannot be emptied now.
	Obstacle string `json:"-"`

	// Others are the other voters, and Healthy those of them that answer and follow one leader.
	Others, Healthy int `json:"-"`
	// Seats is the number of which a quorum is a majority once the member has gone.
	Seats int `json:"-"`

	// Holds counts what a data member has to move, in Unit.
	Holds int64  `json:"holds,omitempty"`
	Unit  string `json:"unit,omitempty"`
	// Needed is how many other members its data needs, and Available how many could take it.
	Needed, Available int `json:"-"`

	// Next says how an empty replacement joins.
	Next string `json:"next,omitempty"`
}

// Progress is the state of a move.
type Progress struct {
	// Empty is the proof that the database needs nothing of the member.
	Empty bool
	// Moving is set while waiting is all that there is to do.
	Moving bool
	// Left counts what the member still holds.
	Left int64
	// Waiting says what holds the move up, and Failure why it has ended with the member not empty.
	Waiting, Failure string
}

// Server is a pod of the database.
type Server struct {
	Pod      string
	Hostname string
	Labels   map[string]string
	// Address is host:port, or "" if the server does not run.
	Address string
	// Leaving servers still vote, but are given nothing.
	Leaving bool
}

// Host is the address without its port.
func (s Server) Host() string {
	host, _, _ := net.SplitHostPort(s.Address) // no address, no host
	return host
}

// Access is how a backend reaches its database.
type Access struct {
	Self Server
	// Peers are the other members that run and have not been let go.
	Peers []Server
	// Coordinators take the administrative calls of a database that has them.
	Coordinators []Server

	Username, Password string
	// TLS is nil for plain connections. In its ServerName, {pod} stands for a server's pod.
	TLS *tls.Config
}

// TLSFor returns the settings for a connection to one server, or nil.
func (a Access) TLSFor(s Server) *tls.Config {
	if a.TLS == nil {
		return nil
	}
	config := a.TLS.Clone()
	if config.ServerName = strings.ReplaceAll(config.ServerName, "{pod}", s.Pod); config.ServerName == "" {
		config.ServerName = s.Host()
	}
	return config
}

// Patience is how long a server has to answer.
const Patience = 10 * time.Second

// Answers asks all at once, so that the silent ones cost one wait, and returns what the rest said.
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
