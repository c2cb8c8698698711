//go:build e2e

package pgtest

import (
	"net/url"
	"testing"
)

// Plain starts an empty server that archives nothing and trusts user postgres. It returns a function that gives the URL of
// one of its databases.
func Plain(t testing.TB) func(database string) string {
	t.Helper()
	s := At(t, Dir(t), "")
	s.Run("initdb", "--auth=trust", "--no-locale", "--encoding=UTF8", "--no-sync")
	s.Start("fsync=off")
	return func(database string) string {
		return "postgres://postgres@/" + database + "?host=" + url.QueryEscape(s.private)
	}
}
