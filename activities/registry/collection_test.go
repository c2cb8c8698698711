package registry

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
)

// fill sets a value, and everything in it, to something that is not zero.
func fill(t *testing.T, v reflect.Value) {
	t.Helper()
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString("x")
	case v.CanInt():
		v.SetInt(int64(6 * time.Minute))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(t, v.Field(i))
		}
	default:
		t.Fatalf("the test cannot fill a %s", v.Type())
	}
}

func TestEveryFieldOfARequestReachesTheCollector(t *testing.T) {
	var request api.RegistryGCRequest
	fill(t, reflect.ValueOf(&request).Elem())
	options := Options(Config{}, request)
	require.Equal(t, request, options.Request)

	input, err := json.Marshal(options)
	require.NoError(t, err)
	var arrived registry.Options
	require.NoError(t, json.Unmarshal(input, &arrived))

	// The worker acts on these itself.
	request.Target, request.Plan, request.Yes, request.Stop, request.Exclusive = "", "", false, false, false
	require.Equal(t, registry.Options{Request: request, Confirmed: true}, arrived)
}

// An operation that began before an upgrade has the input of one release, and the executor of the other.
func TestAnExecutorsInputIsThatOfTheLastRelease(t *testing.T) {
	const released = `{"keepUntagged": true, "confirmed": true, "pullThrough": false, "remote": true, "retention": [{"keepLast": 3}],
		"targetRules": 1, "approved": ["0123456789abcdef"], "operation": "gc", "minAge": "36h", "undoWindow": "2d"}`
	options := Options(
		Config{KeepUntagged: true, Retention: []api.Retention{{KeepLast: 3}}, MinAge: new(api.Duration(36 * time.Hour))},
		api.RegistryGCRequest{Target: "demo", Yes: true, Plan: "plan", Stop: true, UndoWindow: new(api.Duration(48 * time.Hour))},
	)
	options.PullThrough, options.Remote, options.Approved, options.Operation = new(false), true, &[]string{"0123456789abcdef"}, "gc"
	written, err := json.Marshal(options)
	require.NoError(t, err)
	require.JSONEq(t, released, string(written))

	var read registry.Options
	require.NoError(t, json.Unmarshal([]byte(released), &read))
	options.Target, options.Plan, options.Yes, options.Stop = "", "", false, false
	require.Equal(t, options, read)
}
