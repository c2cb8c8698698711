package valkey

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/member"
)

func TestMemberValkeyNodesAreRead(t *testing.T) {
	all, myself, err := parseNodes("a 10.0.0.1:6379@16379,host myself,master - 0 0 1 connected 0-2 7 [9-<-b]\r\n" +
		"b :0@0 slave,fail? a 0 0 1 disconnected\n")
	require.NoError(t, err)
	require.Equal(t, node{id: "a", myself: true, bus: "16379", slots: []int{0, 1, 2, 7}, ranges: "0-2 7", open: true}, myself)
	require.Equal(t, node{id: "b", primary: "a", failed: true, bus: "0"}, all["b"])

	const start = "a x myself,master - 0 0 1 connected "
	for _, text := range []string{
		"", "a x myself", "a x master - 0 0 1 connected", start + "5-2", start + "0-16384", start + "-1", start + "x",
	} {
		_, _, err := parseNodes(text)
		require.Error(t, err, "%q must not read as a member without slots", text)
	}
}

func TestMemberValkeySlotsAreSharedEvenly(t *testing.T) {
	require.Equal(t, "SLOTSRANGE 0 1 5 5 NODE a SLOTSRANGE 6 7 9 9 NODE b",
		strings.Join(migration([]int{0, 1, 5, 6, 7, 9}, []string{"a", "b"}), " "))
	require.Equal(t, "SLOTSRANGE 3 3 NODE c", strings.Join(migration([]int{3}, []string{"a", "b", "c"}), " "))
}

func TestMemberValkeyGivesNothingToAMemberThatCannotKeepIt(t *testing.T) {
	linked := map[string]string{"master_link_status": "up"}
	c := cluster{self: view{
		node: node{id: "self"}, nodes: table{"failed": {failed: true}}, info: map[string]string{"used_memory_dataset": "50"},
	}, peers: []view{
		{node: node{id: "leaving"}, server: member.Server{Leaving: true}},
		{node: node{id: "failed"}},
		{node: node{id: "syncing", primary: "self"}},
		{node: node{id: "leaving replica", primary: "self"}, server: member.Server{Leaving: true}, info: linked},
		{node: node{id: "good"}, server: member.Server{Pod: "db-4"}, info: map[string]string{"maxmemory": "100", "used_memory": "60"}},
	}}
	require.Nil(t, c.heir())
	require.Equal(t, c.peers[4:], c.recipients())
	require.Contains(t, c.unmovable(), "pod db-4 has no room")
	c.self.legacy = true
	require.Contains(t, c.unmovable(), "9.0 or later")
}

func TestMemberValkeyOwningNoSlotsIsNotAlwaysEmpty(t *testing.T) {
	self := func(n node, jobs ...job) view {
		n.id = "self"
		return view{node: n, jobs: jobs}
	}
	for doubt, c := range map[string]cluster{
		"key by key":          {self: self(node{open: true})},
		"being moved to it":   {self: self(node{}, job{operation: "IMPORT", state: "receiving-snapshot"})},
		"the only copy":       {self: self(node{primary: "silent"})},
		"still sends clients": {self: self(node{}), peers: []view{{nodes: table{"self": {slots: []int{1}}}}}},
	} {
		require.Contains(t, c.doubt(), doubt)
	}
	require.Empty(t, cluster{self: self(node{primary: "b"}), peers: []view{{node: node{id: "b"}}}}.doubt())
}
