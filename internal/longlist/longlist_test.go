package longlist_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/longlist"
)

func zeros(count int) longlist.List { return longlist.Of(slices.Values(make([]byte, count))) }

func TestOnlyAListOfSeveralPagesIsPacked(t *testing.T) {
	require.Empty(t, zeros(0).Rows)
	short := zeros(api.MaxPageSize)
	require.Len(t, short.Rows, api.MaxPageSize)
	require.False(t, longlist.IsPage(short.Rows[0]))

	long := zeros(api.MaxPageSize + 1)
	require.Len(t, long.Rows, 2)
	require.True(t, longlist.IsPage(long.Rows[0]) && longlist.IsPage(long.Rows[1]))
}

func TestAPageOfLargeItemsFitsInAPayload(t *testing.T) {
	items := slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 20)
	var all []string
	for _, row := range longlist.Of(slices.Values(items)).Rows {
		page, err := longlist.Unpack[string](row)
		require.NoError(t, err)
		require.Less(t, len(page), 10)
		all = append(all, page...)
	}
	require.Equal(t, items, all)
}

func TestAPlanThatIsTooLongIsRefused(t *testing.T) {
	require.NoError(t, zeros(longlist.MaxItems).CheckWhole("narrow it"))
	err := zeros(longlist.MaxItems + 1).CheckWhole("narrow it")
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	require.ErrorContains(t, err, "more than 2,000,000 entries")
}

func TestAPageOfFormat1IsRead(t *testing.T) {
	const page = `"drydock.page.v1:H4sIAAAAAAAAA6tWKkotyC/OLMkvqlSyUkosKFDSUSpJTAeyywyVarmq8cgbAeUBjCxau0AAAAA="`
	tags, err := longlist.Unpack[api.ExpiredTag]([]byte(page))
	require.NoError(t, err)
	require.Equal(t, []api.ExpiredTag{{Repository: "app", Tag: "v1"}, {Repository: "app", Tag: "v2"}}, tags)

	_, err = longlist.Unpack[api.ExpiredTag]([]byte(page[:len(page)-9]))
	require.Error(t, err)
}
