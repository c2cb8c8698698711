package valkey

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const slotCount = 16384

// node is one line of CLUSTER NODES.
type node struct {
	id string
	// primary is the node that this one replicates, or "".
	primary        string
	myself, failed bool
	slots          []int
	// open is set while a slot is being migrated key by key, to or from this node.
	open bool
}

// table is the whole output of CLUSTER NODES, keyed by node ID.
type table map[string]node

func parseNodes(text string) (all table, myself node, err error) {
	all = table{}
	for line := range strings.Lines(text) {
		n, err := parseNode(strings.Fields(line))
		if err != nil {
			return nil, myself, fmt.Errorf("reading CLUSTER NODES at %.200q: %w", line, err)
		}
		all[n.id] = n
		if n.myself {
			myself = n
		}
	}
	if !myself.myself {
		return nil, myself, fmt.Errorf("CLUSTER NODES does not list the server itself among %d nodes", len(all))
	}
	return all, myself, nil
}

func parseNode(fields []string) (node, error) {
	const flagsAt, primaryAt, slotsAt = 2, 3, 8
	if len(fields) < slotsAt {
		return node{}, fmt.Errorf("the line has only %d fields", len(fields))
	}
	flags := strings.Split(fields[flagsAt], ",")
	n := node{
		id: fields[0], primary: strings.TrimPrefix(fields[primaryAt], "-"), myself: slices.Contains(flags, "myself"),
		failed: slices.ContainsFunc(flags, func(flag string) bool { return flag == "fail" || flag == "fail?" || flag == "noaddr" }),
	}
	for _, field := range fields[slotsAt:] {
		if strings.HasPrefix(field, "[") {
			n.open = true
			continue
		}
		from, to, isRange := strings.Cut(field, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || first > last || last >= slotCount {
			return n, fmt.Errorf("%q is not a range of slots", field)
		}
		for slot := first; slot <= last; slot++ {
			n.slots = append(n.slots, slot)
		}
	}
	return n, nil
}

// migration returns the arguments of CLUSTER MIGRATESLOTS that share slots evenly among the recipients.
func migration(slots []int, recipients []string) (args []string) {
	for i, recipient := range recipients {
		share := slots[i*len(slots)/len(recipients) : (i+1)*len(slots)/len(recipients)]
		if len(share) == 0 {
			continue
		}
		args = append(args, "SLOTSRANGE")
		for first, j := 0, 1; j <= len(share); j++ {
			if j == len(share) || share[j] != share[j-1]+1 {
				args, first = append(args, strconv.Itoa(share[first]), strconv.Itoa(share[j-1])), j
			}
		}
		args = append(args, "NODE", recipient)
	}
	return args
}
