package arangodb

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
)

type copies struct {
	Leader    string
	Followers []string
}

// collection says where a collection's shards should be (Plan) and where they are reported to be (Current).
type collection struct {
	database, name string
	Plan, Current  map[string]copies
}

// placement reads the shard distribution of every database. A missing part is an error, because it could hide a shard.
func (c *cluster) placement(ctx context.Context) (all []collection, err error) {
	var databases struct{ Result []string }
	if err := c.send(ctx, c.coordinator, "/_api/database", nil, &databases); err != nil {
		return nil, err
	}
	if len(databases.Result) == 0 {
		return nil, errors.New("the Coordinator lists no databases")
	}
	for _, database := range databases.Result {
		var distribution struct{ Results map[string]collection }
		if err := c.send(ctx, c.coordinator,
			"/_db/"+url.PathEscape(database)+"/_admin/cluster/shardDistribution", nil, &distribution); err != nil {
			return nil, err
		}
		if distribution.Results == nil {
			return nil, fmt.Errorf("the shard distribution of database %s has no results", database)
		}
		for name, one := range distribution.Results {
			one.database, one.name = database, name
			all = append(all, one)
		}
	}
	return all, nil
}

// held counts the shards that a server leads or follows, in Plan or in Current.
func (c *cluster) held(all []collection, id string) (count int64) {
	is := func(name string) bool { return name != "" && (name == id || name == c.servers[id].ShortName) }
	for _, one := range all {
		shards := map[string]bool{}
		for _, placed := range []map[string]copies{one.Plan, one.Current} {
			for shard, on := range placed {
				if is(on.Leader) || slices.ContainsFunc(on.Followers, is) {
					shards[shard] = true
				}
			}
		}
		count += int64(len(shards))
	}
	return count
}

// needed returns the highest replication factor of any collection. A satellite collection that exceeds the available
// servers is ignored, since it shrinks with the cluster. With too few servers, ArangoDB would accept a clean-out and
// then fail it without naming the cause.
func (c *cluster) needed(ctx context.Context, all []collection, available int) int {
	needed := 1
	for _, one := range all {
		factor := 0
		for _, on := range one.Plan {
			factor = max(factor, 1+len(on.Followers))
		}
		if factor > needed && (factor <= available || !c.satellite(ctx, one)) {
			needed = factor
		}
	}
	return needed
}

// satellite reports whether a collection is replicated to every server, however many there are.
func (c *cluster) satellite(ctx context.Context, one collection) bool {
	var properties struct{ ReplicationFactor any }
	path := "/_db/" + url.PathEscape(one.database) + "/_api/collection/" + url.PathEscape(one.name) + "/properties"
	return c.send(ctx, c.coordinator, path, nil, &properties) == nil && properties.ReplicationFactor == "satellite"
}
