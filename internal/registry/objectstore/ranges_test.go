package objectstore

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// awkwardNames returns the sorted keys of repositories and tags whose names are prefixes of each other, in every order.
func awkwardNames(random *rand.Rand) (names []string) {
	word := func() string {
		parts := []string{"a", "b", "z", "app", "0", "1", "9", "-", ".", "_", "A", "~", "é", "deadbeef"}
		text := parts[random.IntN(7)]
		for range random.IntN(4) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	for range 1 + random.IntN(60) {
		dir := "r/" + word()
		for random.IntN(3) == 0 {
			dir += "/" + word()
		}
		for i := range 1 + random.IntN(1<<random.IntN(8)) {
			sum := sha256.Sum256(fmt.Append(nil, dir, i))
			names = append(names, fmt.Sprintf("%s/_layers/sha256/%x/link", dir, sum), dir+"/_manifests/tags/"+word()+"/current/link")
		}
		names = append(names, dir+"/README")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestRangesHoldEveryNameOnceAndNeverBeginInsideADirectory(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		names, limit := awkwardNames(random), 1+random.IntN(60)
		var listed []string
		for open := []keyRange{{prefix: "r/"}}; len(open) > 0; open = open[1:] {
			r := open[0]
			if r.after != "" {
				require.True(t, strings.HasPrefix(r.after, r.prefix) && !strings.Contains(r.after[len(r.prefix):], "/"), "%q", r)
			}
			var objects []object
			i := sort.Search(len(names), func(i int) bool { return names[i] >= r.prefix && names[i] > r.after })
			for ; i < len(names) && strings.HasPrefix(names[i], r.prefix) && len(objects) <= limit; i++ {
				objects = append(objects, object{name: names[i]})
			}
			if len(objects) > limit {
				var rest []keyRange
				objects, rest = r.cut(objects[:limit], random.IntN(4) > 0)
				open = append(open, rest...)
			}
			for _, o := range objects {
				if dir, _, ok := strings.Cut(o.name, "/_"); ok && !r.mayHold(dir+"/_") {
					require.Failf(t, "a repository would be taken for complete", "%q holds %s", r, o.name)
				}
				listed = append(listed, o.name)
			}
		}
		slices.Sort(listed)
		require.Equal(t, names, listed, "seed %d", seed)
	}
}
