//go:build e2e

package memberbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"

	"github.com/drydock-ops/drydock/e2e/bed"
)

// Password is the password of every test database.
const Password = "pw-5d1c8e-never-logged"

// ValkeyArgs are the settings of every server.
var ValkeyArgs = []string{
	"--cluster-enabled", "yes", "--appendonly", "yes", "--save", "", "--requirepass", Password, "--primaryauth", Password,
	"--enable-debug-command", "yes", "--repl-diskless-sync-delay", "0", "--cluster-require-full-coverage", "no",
}

// ValkeyCLI runs valkey-cli, and returns what it printed.
func ValkeyCLI(args ...string) (string, error) {
	out, err := exec.Command(bed.Tool("valkey/bin/valkey-cli"), append([]string{"-e", "--no-auth-warning", "-a", Password}, args...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("valkey-cli %s: %w: %s", args, err, out)
	}
	return strings.TrimSpace(string(out)), err
}

// Ask sends a command to one server, and retries until the server accepts it.
func Ask(t testing.TB, address string, words ...string) (answer string) {
	t.Helper()
	host, port, _ := net.SplitHostPort(address)
	Eventually(t, func() (err error) {
		answer, err = ValkeyCLI(append([]string{"-h", host, "-p", port}, words...)...)
		return err
	})
	return answer
}

// Says waits until a server's answer to a command contains the text.
func Says(t testing.TB, address, text string, words ...string) {
	t.Helper()
	Eventually(t, func() error {
		if answer := Ask(t, address, words...); !strings.Contains(answer, text) {
			return fmt.Errorf("%s at %s lacks %q: %s", words, address, text, answer)
		}
		return nil
	})
}

// FormValkey makes a cluster of empty servers. The first ones share the slots.
func FormValkey(t testing.TB, addresses []string, primaries int) {
	t.Helper()
	for i, address := range addresses {
		Ask(t, address, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		if i < primaries {
			Ask(t, address, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*16384/primaries), strconv.Itoa((i+1)*16384/primaries-1))
		}
	}
	for i, address := range addresses {
		for _, other := range addresses[:i] {
			host, port, _ := net.SplitHostPort(other)
			bus := strings.Fields(Ask(t, other, "CONFIG", "GET", "cluster-port"))[1]
			if bus == "0" {
				bus = "16379"
			}
			Ask(t, address, "CLUSTER", "MEET", host, port, bus)
		}
	}
	for _, address := range addresses {
		Says(t, address, "cluster_slots_ok:16384", "CLUSTER", "INFO")
		Says(t, address, "cluster_state:ok", "CLUSTER", "INFO")
		for _, other := range addresses {
			Says(t, address, Ask(t, other, "CLUSTER", "MYID"), "CLUSTER", "NODES")
		}
	}
}

type valkeyKeys struct{ valkey.Client }

// ValkeyKeys returns a client of the whole cluster.
func ValkeyKeys(t testing.TB, addresses ...string) Keys {
	return valkeyKeys{valkeyClient(t, addresses)}
}

// FillValkey stores this many keys of 100 bytes each.
func FillValkey(t testing.TB, keys int, addresses ...string) {
	t.Helper()
	client, value := valkeyClient(t, addresses), strings.Repeat("x", 100)
	sets := make(valkey.Commands, keys)
	for i := range sets {
		sets[i] = client.B().Set().Key("filler-" + strconv.Itoa(i)).Value(value).Build()
	}
	for batch := range slices.Chunk(sets, 5000) {
		for _, result := range client.DoMulti(t.Context(), batch...) {
			require.NoError(t, result.Error())
		}
	}
}

func valkeyClient(t testing.TB, addresses []string) valkey.Client {
	t.Helper()
	client, err := valkey.NewClient(valkey.ClientOption{InitAddress: addresses, Password: Password, DisableCache: true, DisableRetry: true})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func (k valkeyKeys) Put(ctx context.Context, key string) error {
	return k.Do(ctx, k.B().Set().Key(key).Value(key).Build()).Error()
}

func (k valkeyKeys) Missing(keys []string) (missing int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	gets := make(valkey.Commands, len(keys))
	for i, key := range keys {
		gets[i] = k.B().Get().Key(key).Build()
	}
	for i, result := range k.DoMulti(ctx, gets...) {
		if value, failure := result.ToString(); value != keys[i] {
			missing, err = missing+1, failure
		}
	}
	if errors.Is(err, valkey.Nil) {
		err = nil
	}
	return missing, err
}
