package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/drydock-ops/drydock/api"
)

func init() { register(uiCommand) }

// onlyOperations is the filter that leaves out Drydock's helper workflows.
const onlyOperations = api.AttributeKind + " IS NOT NULL"

// webUI holds the state of one "drydock ui" command.
type webUI struct {
	*session
	// id is the operation to show, or empty for the list.
	id        string
	port      uint16
	noBrowser bool
}

func uiCommand(s *session) *cobra.Command {
	u := &webUI{session: s}
	command := &cobra.Command{
		Use: "ui [ID]", Short: "Open Temporal's UI on the list of operations, or on one operation", Args: cobra.MaximumNArgs(1),
		Long: "Open Temporal's UI on the list of operations, or on one operation.\n\n" +
			"The command serves the UI of the release's bundled Temporal on 127.0.0.1 until you press Ctrl-C. That UI has no login,\n" +
			"so other users of this machine can start operations meanwhile. $BROWSER names the program that opens the page.",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				u.id = args[0]
				if err := api.ValidateID(u.id); err != nil {
					return err
				}
			}
			return u.show(command.Context())
		},
	}
	command.Flags().Uint16Var(&u.port, "port", 0, "the `PORT` to listen on (default: any free one)")
	command.Flags().BoolVar(&u.noBrowser, "no-browser", false, "only print the page's address")
	return command
}

func (u *webUI) show(ctx context.Context) error {
	given, err := u.givenOptions(zerolog.Nop())
	if err != nil {
		return err
	}
	if u.address != "" || given.HostPort != "" && u.release == "" {
		return api.BadInput("Drydock does not know where the UI of the Temporal at %s is; open it yourself, with the filter: %s\n"+
			"For the UI of a release, leave out --address and TEMPORAL_ADDRESS", given.HostPort, onlyOperations)
	}
	cluster, found, err := u.locate(ctx)
	switch {
	case errors.Is(err, errNoRelease) && !u.namesRelease():
		return u.showLocal(ctx, given.Namespace, err)
	case err != nil:
		return err
	case !found.Bundled():
		return api.BadInput("release %s uses your Temporal at %s, whose UI is not part of it; open that UI in the namespace %s, "+
			"with the filter: %s", found, found.Temporal.Address, found.Temporal.Namespace, onlyOperations)
	}
	tunnel := found.UI(cluster)
	probe, err := tunnel.Dial(ctx)
	if err != nil {
		return fmt.Errorf("cannot reach the UI of release %s: %w", found, err)
	}
	_ = probe.Close() // It only showed that there is a pod, and that the user may reach it.

	listener, err := listenOnLoopback(u.port)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := u.open(listener.Addr().String(), cmp.Or(given.Namespace, found.Temporal.Namespace)); err != nil {
		return err
	}
	fmt.Fprintf(u.errOut, "This is the UI of release %s in the cluster of context %s. Press Ctrl-C to close it.\n", found, cluster.Context)
	server := &http.Server{Handler: uiProxy(tunnel.Dial), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("serving the UI: %w", err)
	}
	return nil
}

// showLocal opens the UI that "temporal server start-dev" and docker-compose.yaml serve on this machine.
func (u *webUI) showLocal(ctx context.Context, namespace string, why error) error {
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", u.localUI)
	if err != nil {
		return fmt.Errorf(`%w, and no UI answers at %s; install one with "drydock install"`, why, u.localUI)
	}
	_ = conn.Close() // It only showed that something listens.
	fmt.Fprintf(u.errOut, "This is the UI on this machine, because %v.\n", why)
	return u.open(u.localUI, namespace)
}

func listenOnLoopback(port uint16) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --port, or leave it out", err)
	}
	return listener, nil
}

// open prints the address of the first page, and asks a browser to show it.
func (u *webUI) open(host, namespace string) error {
	page := "http://" + host + "/namespaces/" + url.PathEscape(cmp.Or(namespace, client.DefaultNamespace)) + "/workflows"
	if u.id != "" {
		page += "/" + url.PathEscape(u.id)
	} else {
		page += "?query=" + url.QueryEscape(onlyOperations)
	}
	printed := struct {
		URL string `json:"url"`
	}{page}
	if err := emit(u.session, printed, func(w io.Writer) { fmt.Fprintln(w, page) }); err != nil || u.noBrowser {
		return err
	}
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	browser := exec.Command(cmp.Or(os.Getenv("BROWSER"), opener), page)
	if err := browser.Start(); err != nil {
		fmt.Fprintf(u.errOut, "Open that address yourself, because no browser could be started: %v\n", err)
	} else {
		go func() { _ = browser.Wait() }() // The address has been printed, whatever becomes of the browser.
	}
	return nil
}

// uiProxy passes a browser's requests through a tunnel. It answers only under a name of loopback, because any web site
// can point its own name at 127.0.0.1, and its scripts could then start operations.
func uiProxy(dial func(context.Context) (net.Conn, error)) http.Handler {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host },
		Transport: &http.Transport{
			DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 8,
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "Temporal's UI does not answer; reload this page in a moment: "+err.Error(), http.StatusBadGateway)
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if host != "127.0.0.1" && host != "localhost" {
			http.Error(w, `Use the address that "drydock ui" printed.`, http.StatusMisdirectedRequest)
			return
		}
		proxy.ServeHTTP(w, r)
	})
}
