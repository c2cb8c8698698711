package valkey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	client "github.com/valkey-io/valkey-go"

	"github.com/drydock-ops/drydock/internal/member"
)

// A slot migration moves only keys. This file copies what else a server needs to answer those keys' clients. It only
// adds: what a server has under the same name stays as it is.

// copyFunctions gives each of the receiving primaries the libraries of functions that the givers have.
func (b backend) copyFunctions(ctx context.Context, givers, receivers []view) error {
	wanted := map[string]string{}
	for _, v := range givers {
		if v.number("number_of_libraries") == 0 {
			continue
		}
		found, err := b.libraries(ctx, v.server)
		if err != nil {
			return err
		}
		maps.Copy(wanted, found)
	}
	if len(wanted) == 0 {
		return nil
	}
	var failures []error
	for _, v := range receivers {
		failures = append(failures, b.loadLibraries(ctx, v.server, wanted))
	}
	return errors.Join(failures...)
}

// libraries returns the code of a server's libraries, by their names.
func (b backend) libraries(ctx context.Context, s member.Server) (map[string]string, error) {
	code := map[string]string{}
	return code, b.call(ctx, s, func(do command) error {
		list, err := do("FUNCTION", "LIST", "WITHCODE").ToArray()
		for _, entry := range list {
			fields, err := entry.AsMap()
			if err != nil {
				return err
			}
			nameField, codeField := fields["library_name"], fields["library_code"]
			name, err := nameField.ToString()
			if err != nil {
				return err
			}
			if code[name], err = codeField.ToString(); err != nil {
				return err
			}
		}
		return err
	})
}

func (b backend) loadLibraries(ctx context.Context, s member.Server, wanted map[string]string) error {
	present, err := b.libraries(ctx, s)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if _, has := present[name]; has {
			continue
		}
		if err := b.send(ctx, s, "FUNCTION", "LOAD", wanted[name]); err != nil {
			return fmt.Errorf("copying the library of functions %q: %w", name, err)
		}
	}
	return nil
}

// copyUsers gives a replacement the users that all of its peers have, with the same rules. Not even a replica gets them
// from its primary, and an ACL file on the retired member's volume is gone.
func (b backend) copyUsers(ctx context.Context, c cluster) error {
	present, err := b.users(ctx, b.Self)
	if err != nil || present == nil {
		return err
	}
	var lacking map[string]string
	for i, v := range c.peers {
		theirs, err := b.users(ctx, v.server)
		if err != nil {
			return err
		}
		if i == 0 {
			lacking = theirs
		}
		maps.DeleteFunc(lacking, func(name, rules string) bool { return present[name] != "" || theirs[name] != rules })
		if len(lacking) == 0 {
			return nil
		}
	}
	return b.call(ctx, b.Self, func(do command) error {
		for name, rules := range lacking {
			if do(append([]string{"ACL", "SETUSER", name}, strings.Split(rules, " ")...)...).Error() != nil {
				// The server's answer may quote the hash of a password.
				return fmt.Errorf("it did not accept the user %q, which the other members have; add it with ACL SETUSER", name)
			}
		}
		// This fails on a server without an ACL file, whose peers keep their users only in memory too.
		_ = do("ACL", "SAVE")
		return nil
	})
}

// users returns the rules of a server's users, by their names. It returns nil if Drydock's user may not list them.
func (b backend) users(ctx context.Context, s member.Server) (rules map[string]string, err error) {
	err = b.call(ctx, s, func(do command) error {
		lines, err := do("ACL", "LIST").AsStrSlice()
		if _, denied := client.IsValkeyErr(err); denied {
			return nil
		}
		rules = map[string]string{}
		for _, line := range lines {
			name, rest, _ := strings.Cut(strings.TrimPrefix(line, "user "), " ")
			rules[name] = rest
		}
		return err
	})
	return rules, err
}
