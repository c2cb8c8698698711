package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"

	"github.com/drydock-ops/drydock/api"
)

// bareTemporal lets a client connect, and answers nothing else.
type bareTemporal struct {
	workflowservice.UnimplementedWorkflowServiceServer
}

func (bareTemporal) GetSystemInfo(context.Context, *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	return &workflowservice.GetSystemInfoResponse{}, nil
}

// sessionBeside returns a session whose current context is a mock of an API server, which answers these paths and forbids all
// others. Its local Temporal is a mock too.
func sessionBeside(t *testing.T, answers map[string]string) *session {
	t.Helper()
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer, ok := answers[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusForbidden)
			answer = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Forbidden", "code": 403, "message": "forbidden"}`
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(cluster.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"current-context": "prod", `+
		`"clusters": [{"name": "c", "cluster": {"server": %q}}], "contexts": [{"name": "prod", "context": {"cluster": "c"}}]}`,
		cluster.URL), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("TEMPORAL_CONFIG_FILE", os.DevNull)
	for _, name := range []string{"TEMPORAL_ADDRESS", "TEMPORAL_NAMESPACE", "DRYDOCK_TASK_QUEUE", "KUBERNETES_SERVICE_HOST"} {
		t.Setenv(name, "")
	}

	listener, err := listenOnLoopback(0)
	require.NoError(t, err)
	temporal := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(temporal, bareTemporal{})
	go func() { _ = temporal.Serve(listener) }()
	t.Cleanup(temporal.Stop)
	s := newSession(nil, io.Discard, io.Discard)
	s.localTemporal, s.localUI = listener.Addr().String(), listener.Addr().String()
	t.Cleanup(s.close)
	return s
}

const allDeployments = "/apis/apps/v1/deployments"

func workersOf(release, env string) string {
	return fmt.Sprintf(`{"metadata": {"namespace": "drydock", "labels": {"app.kubernetes.io/instance": %q}},
		"spec": {"template": {"spec": {"containers": [{"name": "drydock", "env": [%s]}]}}}}`, release, env)
}

func listOf(items ...string) string { return `{"items": [` + strings.Join(items, ",") + `]}` }

const bundledEnv = `{"name": "TEMPORAL_ADDRESS", "value": "127.0.0.1:7233"}`

func TestThisMachineIsTriedWhenThereIsCertainlyNoRelease(t *testing.T) {
	s := sessionBeside(t, map[string]string{allDeployments: listOf()})
	_, err := s.client(t.Context())
	require.NoError(t, err)
	require.Equal(t, s.localTemporal, s.temporalAt)

	s.close()
	t.Setenv("KUBECONFIG", os.DevNull)
	_, err = s.client(t.Context())
	require.NoError(t, err, "a user of Temporal needs no kubeconfig")
}

func TestThisMachineIsNotTriedInAnyOtherCase(t *testing.T) {
	none := map[string]string{allDeployments: listOf()}
	for message, c := range map[string]struct {
		answers                      map[string]string
		context, release, kubeconfig string
	}{
		"it is unknown whether Drydock is installed":          {answers: map[string]string{"/api/v1/namespaces/drydock/pods": listOf()}},
		"context prod has no release of Drydock; install one": {answers: none, context: "prod"},
		"no release of Drydock named drydock/b": {
			answers: map[string]string{"/apis/apps/v1/namespaces/drydock/deployments": listOf(workersOf("a", bundledEnv))}, release: "drydock/b",
		},
		"is not NAMESPACE/NAME": {answers: none, release: "drydock"},
		"which does not exist":  {answers: none, kubeconfig: "misspelt"},
		"[drydock/a drydock/b]; choose one with --release": {
			answers: map[string]string{allDeployments: listOf(workersOf("a", bundledEnv), workersOf("b", bundledEnv))},
		},
		"cannot reach Temporal of release drydock/a": {answers: map[string]string{allDeployments: listOf(workersOf("a", bundledEnv))}},
		"add: --release drydock/a --address 127.0.0.1:7233": {
			answers: map[string]string{allDeployments: listOf(workersOf("a", bundledEnv+`, {"name": "TEMPORAL_API_KEY", "valueFrom": {}}`))},
		},
	} {
		t.Run(message, func(t *testing.T) {
			s := sessionBeside(t, c.answers)
			s.context, s.release = c.context, c.release
			if c.kubeconfig != "" {
				t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), c.kubeconfig))
			}
			_, err := s.client(t.Context())
			require.ErrorContains(t, err, message)
			require.Empty(t, s.temporalAt)
		})
	}
}

func TestAGivenAddressIsUsedWithoutAskingTheCluster(t *testing.T) {
	s := sessionBeside(t, nil)
	t.Setenv("TEMPORAL_ADDRESS", s.localTemporal)
	_, err := s.client(t.Context())
	require.NoError(t, err)
}

func TestAnAddressBesideAReleaseMustServeItsCluster(t *testing.T) {
	s := sessionBeside(t, map[string]string{
		"/apis/apps/v1/namespaces/drydock/deployments": listOf(workersOf("a", `{"name": "DRYDOCK_TASK_QUEUE", "value": "eu"}`)),
	})
	s.address, s.release = s.localTemporal, "drydock/a"
	_, err := s.client(t.Context())
	require.Equal(t, api.CauseRefused, api.CauseOf(err), err)
	require.Equal(t, "eu", s.taskQueue)
}

func TestAUserWhoSeesOnlyPodsFindsTheRelease(t *testing.T) {
	s := sessionBeside(t, map[string]string{"/api/v1/namespaces/drydock/pods": listOf(workersOf("a", ""))})
	_, found, err := s.locate(t.Context())
	require.NoError(t, err)
	require.Equal(t, "drydock/a", found.String())
}

func TestUIOfThisMachineOpensOnOperationsAndKeepsAnIDAsText(t *testing.T) {
	s := sessionBeside(t, map[string]string{allDeployments: listOf()})
	for id, page := range map[string]string{"": "?query=DrydockKind+IS+NOT+NULL", "a/b?c": "/a%2Fb%3Fc"} {
		var out strings.Builder
		s.out = &out
		require.NoError(t, (&webUI{session: s, id: id, noBrowser: true}).show(t.Context()))
		require.Equal(t, "http://"+s.localUI+"/namespaces/default/workflows"+page+"\n", out.String())
	}
	s.context = "prod"
	require.ErrorIs(t, (&webUI{session: s, noBrowser: true}).show(t.Context()), errNoRelease)
}

func TestUIListensOnLoopbackAndAnswersOnlyUnderItsNames(t *testing.T) {
	listener, err := listenOnLoopback(0)
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	require.True(t, strings.HasPrefix(listener.Addr().String(), "127.0.0.1:"))

	ui := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer ui.Close()
	proxy := uiProxy(func(context.Context) (net.Conn, error) { return net.Dial("tcp", ui.Listener.Addr().String()) })
	for host, status := range map[string]int{
		"127.0.0.1:8000": http.StatusOK, "localhost:8000": http.StatusOK, "other.test:8000": http.StatusMisdirectedRequest,
	} {
		response := httptest.NewRecorder()
		proxy.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://"+host+"/", nil))
		require.Equal(t, status, response.Code, host)
	}
}
