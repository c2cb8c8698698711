package registry

import (
	"crypto/rand"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/drydock-ops/drydock/api"
)

func TestReadRefsTakesWhatEditorsAndShellsWrite(t *testing.T) {
	pinned := "localhost:5000/app@sha256:" + strings.Repeat("a", 64)
	plain := "# kept for the café\napp:v1\n\n  " + pinned + "  # why\napp:v1\n"
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, bom).NewEncoder().String(plain)
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"plain":              plain,
		"no final newline":   strings.TrimSpace(plain),
		"CRLF":               strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":                "\ufeff" + plain,
		"joined files":       "\ufeffapp:v1\n\ufeff" + pinned,
		"Latin-1":            strings.ReplaceAll(plain, "é", "\xe9"),
		"kubectl's jsonpath": "app:v1 " + pinned,
		"UTF-16 LE":          utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE":          utf16(unicode.BigEndian, unicode.UseBOM),
	} {
		refs, err := ReadRefs("list", strings.NewReader(text))
		require.NoError(t, err, name)
		require.Equal(t, []string{"app:v1", pinned}, refs, name)
	}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		_, err := ReadRefs("list", strings.NewReader(utf16(order, unicode.IgnoreBOM)))
		require.Equal(t, api.CauseBadInput, api.CauseOf(err), "UTF-16 without a byte-order mark must be refused, not misread")
	}
}

func TestReadRefsNamesTheBadLine(t *testing.T) {
	for _, bad := range []string{
		"app:", "app@sha256:abc", "sha256:abc", "App:v1", "a:1,b:2", `"app:v1"`, "- app", "../x", "app:v1\x00", "\xff",
	} {
		_, err := ReadRefs("list", strings.NewReader("# one\r\napp:v2\r\n"+bad))
		require.Equal(t, api.CauseBadInput, api.CauseOf(err), bad)
		require.ErrorContains(t, err, "line 3", bad)
	}
}

func TestReadRefsStopsAtItsLimit(t *testing.T) {
	archive := &io.LimitedReader{R: rand.Reader, N: 2 * maxRefsBytes}

	_, err := ReadRefs("images.tar", archive)

	require.Equal(t, api.CauseBadInput, api.CauseOf(err))
	require.EqualError(t, err, "images.tar is larger than the limit of 32 MiB")
	require.Positive(t, archive.N, "it read to the end")
}

func FuzzReadRefs(f *testing.F) {
	f.Add("app:v1 # x\r\n[::1]:5000/a/b@sha256:" + strings.Repeat("0", 64))
	f.Add("\xff\xfea\x00")
	f.Fuzz(func(t *testing.T, text string) {
		refs, err := ReadRefs("list", strings.NewReader(text))
		if err != nil {
			require.Equal(t, api.CauseBadInput, api.CauseOf(err))
		}
		require.NoError(t, Options{Request: Request{KeepRefs: refs}}.validate())
	})
}
