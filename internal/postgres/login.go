package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"regexp"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// loginQuery finds a superuser that may log in, and a database that accepts connections. It must be one line.
const loginQuery = `SELECT 'login:' || encode(textsend(rolname), 'hex') || ':' || encode(textsend(datname), 'hex') ` +
	`FROM pg_authid r, pg_database d WHERE rolsuper AND rolcanlogin AND datallowconn AND datconnlimit <> -2 ORDER BY r.oid, d.oid LIMIT 1`

var loginAnswer = regexp.MustCompile(`login:([0-9a-f]+):([0-9a-f]+)`)

// logIn makes sure that the promoted server's clients connect as a superuser. A cluster need not have the role postgres,
// nor an open template1. Single-user mode needs neither, so the server is then stopped for a moment to ask there.
func (s *server) logIn(ctx context.Context) error {
	if super, err := s.query(ctx, s.home, "", "SHOW is_superuser"); err == nil && super == "on" {
		return nil
	}
	if err := errors.Join(ctx.Err(), s.shutDown()); err != nil {
		return err
	}
	var failure error
	for _, database := range []string{"template1", "postgres", "template0"} {
		single := s.tool(ctx, "postgres", "--single", "-D", s.temp, "-c", "data_directory="+s.data, database)
		single.Stdin = strings.NewReader(loginQuery + "\n")
		out, err := s.run(single)
		match := loginAnswer.FindStringSubmatch(out)
		if err != nil || match == nil {
			failure = errors.Join(failure, err)
			continue
		}
		// The pattern matches only what encode has written.
		role, _ := hex.DecodeString(match[1])
		home, _ := hex.DecodeString(match[2])
		s.env, s.home = append(s.env, "PGUSER="+string(role)), string(home)
		if err := s.start(ctx); err != nil {
			return err
		}
		return s.awaitPromotion(ctx, func(int64) {})
	}
	return errors.Join(ctx.Err(), api.Failed("the restored database cannot be checked, because no superuser can log in to it"), failure)
}
