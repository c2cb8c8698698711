package arangodb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
)

// labelMember is the pod label in which the kube-arangodb operator stores the server's ID.
const labelMember = "deployment.arangodb.com/member"

const (
	roleDBServer = "DBServer"
	roleAgent    = "Agent"
	statusGood   = "GOOD"
)

type server struct {
	ShortName, Role, Status, Endpoint string
	CanBeDeleted                      bool
}

// cluster is a Coordinator that answered, together with the servers that it listed.
type cluster struct {
	backend
	coordinator endpoint
	id          string
	servers     map[string]server
}

// connect finds a Coordinator of the cluster with this ID. If the ID is "", any cluster will do.
func (b backend) connect(ctx context.Context, id string) (*cluster, error) {
	err := errors.New("no running pod matches the target's coordinators selector")
	for _, s := range b.Coordinators {
		var health struct {
			ClusterID string
			Health    map[string]server
		}
		coordinator := endpoint{s.Address, b.TLSFor(s)}
		switch err = b.send(ctx, coordinator, "/_admin/cluster/health", nil, &health); {
		case err != nil:
		case len(health.Health) == 0:
			err = fmt.Errorf("the Coordinator in pod %s lists no servers", s.Pod)
		case id != "" && health.ClusterID != id:
			err = fmt.Errorf("the Coordinator in pod %s belongs to cluster %s, but the member belongs to %s", s.Pod, health.ClusterID, id)
		default:
			return &cluster{backend: b, coordinator: coordinator, id: health.ClusterID, servers: health.Health}, nil
		}
	}
	return nil, err
}

func (c *cluster) admin(ctx context.Context, command string, body, answer any) error {
	return c.send(ctx, c.coordinator, "/_admin/cluster/"+command, body, answer)
}

// identify returns the ID of the one server that runs in a pod.
func (c *cluster) identify(pod member.Server) (string, error) {
	var found []string
	for id, s := range c.servers {
		if runsIn(pod, id, s.Endpoint) {
			found = append(found, id)
		}
	}
	if len(found) > 1 {
		// A replacement pod has the same endpoint as the server it replaced, which stays listed until it is removed.
		found = slices.DeleteFunc(found, func(id string) bool { return c.servers[id].Status != statusGood })
	}
	if len(found) != 1 {
		return "", api.Refused("%d servers of the cluster match pod %s by endpoint or by label, and exactly one must; "+
			"set the pod's label %s to its server's ID", len(found), pod.Pod, labelMember)
	}
	return found[0], nil
}

func runsIn(pod member.Server, id, endpoint string) bool {
	if label := pod.Labels[labelMember]; label != "" {
		return label == id
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" {
		return false
	}
	name, _, _ := strings.Cut(u.Hostname(), ".")
	return u.Host == pod.Address || name == pod.Hostname
}

func (c *cluster) withRole(role string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.servers)), func(id string) bool { return c.servers[id].Role != role })
}

func (c *cluster) cleaned(ctx context.Context) ([]string, error) {
	var numbers struct{ CleanedServers []string }
	err := c.admin(ctx, "numberOfServers", nil, &numbers)
	return numbers.CleanedServers, err
}

// frozen returns an explanation if the cluster is in maintenance mode, in which no job advances. Drydock never switches
// that mode off, because somebody chose it.
func (c *cluster) frozen(ctx context.Context) (string, error) {
	var mode struct{ Result string }
	if err := c.admin(ctx, "maintenance", nil, &mode); err != nil || mode.Result != "Maintenance" {
		return "", err
	}
	return "the cluster's supervision is in maintenance mode, in which no job advances", nil
}
