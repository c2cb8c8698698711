package drivertest

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// Subject is a driver under test, which has not connected yet.
type Subject struct {
	driver.Driver
	// Prefix has no keys yet, and ends in a slash.
	Prefix string
	// BeginMultipart starts a multipart upload that has one part.
	BeginMultipart func(key, part string)
	// CutAnswers lets every later request take effect, and cuts its answer off.
	CutAnswers func()
	// IgnoresConditions is set for a server that is known to lack the eighth guarantee.
	IgnoresConditions bool
}

// Run tests the guarantees of driver.Driver, each on a new Subject.
func Run(t *testing.T, newSubject func(*testing.T) Subject) {
	for name, test := range map[string]func(*testing.T, Subject){
		"a write and a delete show at once":        changesShowAtOnce,
		"a large object is described but not read": largeObjectIsOnlyDescribed,
		"a listing has every key in order":         listingIsWholeAndInOrder,
		"an answer that is cut off is an error":    cutAnswerIsAnError,
		"one clock dates everything":               oneClockDatesEverything,
		"an expired permit changes nothing":        expiredPermitChangesNothing,
		"a write keeps to its conditions":          writeKeepsToItsConditions,
		"a multipart upload is measured and ended": multipartIsMeasuredAndEnded,
		"a key may have any printable character":   keysAreTakenLiterally,
		"every request is counted under its kind":  requestsAreCounted,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSubject(t)
			require.NoError(t, s.Connect(t.Context(), driver.Patience{Attempts: 3, Call: time.Minute}))
			test(t, s)
		})
	}
}

func (s Subject) put(t *testing.T, name, content string) (key string) {
	t.Helper()
	require.NoError(t, s.Put(t.Context(), s.Prefix+name, []byte(content), driver.Conditions{}))
	return s.Prefix + name
}

func (s Subject) content(t *testing.T, key string) string {
	t.Helper()
	content, _, err := s.Get(t.Context(), key, 100)
	require.NoError(t, err)
	return string(content)
}

// list returns a whole listing.
func (s Subject) list(t *testing.T, query driver.Query) (keys, dirs []string) {
	t.Helper()
	for {
		page, err := s.List(t.Context(), query)
		require.NoError(t, err)
		for _, o := range page.Objects {
			keys = append(keys, o.Key)
		}
		dirs = append(dirs, page.Dirs...)
		if page.Next == "" {
			return keys, dirs
		}
		query.Token = page.Next
	}
}

func (s Subject) permit(age time.Duration) *driver.Permit {
	return &driver.Permit{Signed: s.Now().Add(-age), Life: time.Minute}
}

func changesShowAtOnce(t *testing.T, s Subject) {
	s.put(t, "a", "first")
	a, b := s.put(t, "a", "second"), s.put(t, "b", "")
	var copied bytes.Buffer
	require.NoError(t, s.Copy(t.Context(), &copied, a))
	require.Equal(t, []string{"second", "second", ""}, []string{s.content(t, a), copied.String(), s.content(t, b)})
	keys, _ := s.list(t, driver.Query{Prefix: s.Prefix, Shallow: true})
	require.Equal(t, []string{a, b}, keys)

	for range 2 { // Deleting what is gone is no error.
		require.NoError(t, s.Delete(t.Context(), a))
		require.Empty(t, s.DeleteAll(t.Context(), s.permit(0), []string{b, s.Prefix + "never"}))
	}

	keys, _ = s.list(t, driver.Query{Prefix: s.Prefix, Shallow: true})
	require.Empty(t, keys)
	_, _, err := s.Get(t.Context(), a, 100)
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = s.Stat(t.Context(), b)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorIs(t, s.Copy(t.Context(), io.Discard, a), fs.ErrNotExist)
}

func largeObjectIsOnlyDescribed(t *testing.T, s Subject) {
	key := s.put(t, "a", "12345")
	for limit, want := range map[int64]string{4: "", 5: "12345"} {
		content, o, err := s.Get(t.Context(), key, limit)
		require.NoError(t, err)
		require.Equal(t, want, string(content))
		require.EqualValues(t, 5, o.Size)
	}
}

func listingIsWholeAndInOrder(t *testing.T, s Subject) {
	var flat []string
	var writing errgroup.Group
	writing.SetLimit(16)
	for i := range driver.PageSize + 1 {
		key := fmt.Sprintf("%sk%04d", s.Prefix, i)
		flat = append(flat, key)
		writing.Go(func() error { return s.Put(t.Context(), key, []byte("x"), driver.Conditions{}) })
	}
	require.NoError(t, writing.Wait())
	nested := []string{s.put(t, "v1.0/a/link", "x"), s.put(t, "v1/a/link", "x"), s.put(t, "v1/b", "x")}

	keys, dirs := s.list(t, driver.Query{Prefix: s.Prefix, Shallow: true})
	require.Equal(t, flat, keys)
	require.ElementsMatch(t, []string{s.Prefix + "v1/", s.Prefix + "v1.0/"}, dirs)
	keys, _ = s.list(t, driver.Query{Prefix: s.Prefix + "k", After: flat[997], Shallow: true})
	require.Equal(t, flat[998:], keys)

	keys, dirs = s.list(t, driver.Query{Prefix: s.Prefix, After: flat[997]})
	require.Empty(t, dirs)
	rest := slices.Concat(flat[998:], nested)
	require.Subset(t, rest, keys)
	if s.Traits().CompleteListings {
		require.Equal(t, rest, keys)
	}
}

func keysAreTakenLiterally(t *testing.T, s Subject) {
	const odd = `a b+c%2F&<d>'é=@:~`
	key := s.put(t, odd+"/"+odd, "x")

	_, dirs := s.list(t, driver.Query{Prefix: s.Prefix, Shallow: true})
	require.Equal(t, []string{s.Prefix + odd + "/"}, dirs)
	keys, _ := s.list(t, driver.Query{Prefix: dirs[0], Shallow: true})
	require.Equal(t, []string{key}, keys)
	require.Equal(t, "x", s.content(t, key))
	require.Empty(t, s.DeleteAll(t.Context(), s.permit(0), keys))
	_, err := s.Stat(t.Context(), key)
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func cutAnswerIsAnError(t *testing.T, s Subject) {
	key, permit := s.put(t, "a", strings.Repeat("x", 50)), s.permit(0)
	s.list(t, driver.Query{Prefix: s.Prefix}) // Every run begins with a listing.
	s.CutAnswers()

	_, listErr := s.List(t.Context(), driver.Query{Prefix: s.Prefix})
	_, _, getErr := s.Get(t.Context(), key, 100)
	copyErr := s.Copy(t.Context(), io.Discard, key)
	deleteErr := s.DeleteAll(t.Context(), permit, []string{key})[key]

	for _, err := range []error{listErr, getErr, copyErr, deleteErr} {
		require.Error(t, err)
		require.NotErrorIs(t, err, fs.ErrNotExist)
		require.NotErrorIs(t, err, driver.ErrRejected)
	}
	require.True(t, permit.Unclear.Load())
}

func oneClockDatesEverything(t *testing.T, s Subject) {
	s.put(t, "earlier", "")
	require.True(t, s.Traits().Dated)
	before := s.Now()
	key := s.put(t, "a", "content")

	page, err := s.List(t.Context(), driver.Query{Prefix: key, Shallow: true})
	require.NoError(t, err)
	require.Len(t, page.Objects, 1)
	_, got, err := s.Get(t.Context(), key, 100)
	require.NoError(t, err)
	described, err := s.Stat(t.Context(), key)
	require.NoError(t, err)

	for _, o := range []driver.Object{page.Objects[0], got, described} {
		require.WithinRange(t, o.Modified, before.Add(-2*time.Second), s.Now().Add(time.Second))
		o.Modified = time.Time{}
		require.Equal(t, driver.Object{Key: key, Size: 7, ETag: fmt.Sprintf("%x", md5.Sum([]byte("content")))}, o)
	}
}

func expiredPermitChangesNothing(t *testing.T, s Subject) {
	key := s.put(t, "a", "first")
	late, timely := s.permit(2*time.Minute), s.permit(0)

	require.ErrorIs(t, s.DeleteAll(t.Context(), late, []string{key})[key], driver.ErrRejected)
	require.ErrorIs(t, s.Put(t.Context(), key, []byte("late"), driver.Conditions{Permit: late}), driver.ErrRejected)
	require.Equal(t, "first", s.content(t, key))

	require.NoError(t, s.Put(t.Context(), key, []byte("timely"), driver.Conditions{Permit: timely}))
	require.Equal(t, "timely", s.content(t, key))
	require.Empty(t, s.DeleteAll(t.Context(), timely, []string{key}))
	require.False(t, late.Unclear.Load() || timely.Unclear.Load())
}

func writeKeepsToItsConditions(t *testing.T, s Subject) {
	key := s.Prefix + "a"
	require.NoError(t, s.Put(t.Context(), key, []byte("first"), driver.Conditions{Absent: true}))
	first, err := s.Stat(t.Context(), key)
	require.NoError(t, err)
	require.NoError(t, s.Put(t.Context(), key, []byte("second"), driver.Conditions{ETag: first.ETag}))

	for _, conditions := range []driver.Conditions{{Absent: true}, {ETag: first.ETag}} {
		err := s.Put(t.Context(), key, []byte("third"), conditions)
		if s.IgnoresConditions {
			require.NoError(t, err)
			continue
		}
		require.ErrorIs(t, err, driver.ErrCondition)
		require.Equal(t, "second", s.content(t, key))
	}
}

func multipartIsMeasuredAndEnded(t *testing.T, s Subject) {
	key := s.Prefix + "upload/data"
	s.BeginMultipart(key, "half")
	uploads, err := s.Multiparts(t.Context(), key)
	require.NoError(t, err)
	require.Len(t, uploads, 1)
	require.Equal(t, key, uploads[0].Key)

	require.ErrorIs(t, s.Abort(t.Context(), s.permit(2*time.Minute), uploads[0]), driver.ErrRejected)
	size, written, err := s.Measure(t.Context(), uploads[0])
	require.NoError(t, err)
	require.EqualValues(t, 4, size)
	require.WithinDuration(t, s.Now(), written, 5*time.Minute)

	for range 2 {
		require.NoError(t, s.Abort(t.Context(), s.permit(0), uploads[0]))
	}
	uploads, err = s.Multiparts(t.Context(), key)
	require.NoError(t, err)
	require.Empty(t, uploads)
}

func requestsAreCounted(t *testing.T, s Subject) {
	key := s.put(t, "a", "x")
	s.content(t, key)
	s.content(t, key)
	for range 3 {
		s.list(t, driver.Query{Prefix: s.Prefix})
	}
	for range 4 {
		require.NoError(t, s.Delete(t.Context(), key))
	}

	r := s.Requests()
	require.Equal(t, []int64{1, 2, 3, 4}, []int64{r.Put, r.Get, r.List, r.Delete})
}
