package gate

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"path"

	"github.com/drydock-ops/drydock/internal/registry/store"
)

// refusal is a kind of error that the gate answers with itself, instead of passing on the registry's answer.
type refusal struct {
	reason string // reason is the label in drydock_gate_refusals_total.
	status int
	code   string // code is an error code of the distribution specification.
	// message is all that the client is told. It may not have logged in, and a cause can name paths, hosts and buckets.
	message string
}

var (
	refusalPaused = refusal{
		"paused", http.StatusServiceUnavailable, "UNAVAILABLE", errPaused.Error(),
	}
	refusalClaim = refusal{
		"cannot-claim", http.StatusServiceUnavailable, "UNAVAILABLE",
		"this write cannot be protected from garbage collection; try again, and if that fails, the gate's log says why",
	}
	refusalManifest = refusal{
		"manifest-invalid", http.StatusBadRequest, "MANIFEST_INVALID", "the manifest did not arrive whole",
	}
	refusalBlob = refusal{
		"manifest-invalid", http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN", store.ErrUnknownBlob.Error() + "; push the image again",
	}
	refusalSize = refusal{
		"manifest-too-large", http.StatusRequestEntityTooLarge, "MANIFEST_INVALID", errManifestTooLarge.Error(),
	}
	refusalCrowded = refusal{
		"crowded", http.StatusServiceUnavailable, "UNAVAILABLE", errCrowded.Error(),
	}
	refusalUpstream = refusal{
		"upstream", http.StatusBadGateway, "UNAVAILABLE",
		"the registry does not answer; try again, and if that fails, the gate's log says why",
	}
)

func (g *Gate) refuse(w http.ResponseWriter, r *http.Request, why refusal, cause error) {
	g.metrics.refusals.WithLabelValues(why.reason).Inc()
	g.log.Warn().Err(cause).Str("method", r.Method).Str("path", r.URL.Path).Str("reason", why.reason).Msg("request refused")

	type entry struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
	if why.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "5")
	}
	w.WriteHeader(why.status)
	_ = json.NewEncoder(w).Encode(struct { // This fails only if the client has gone.
		Errors []entry `json:"errors"`
	}{[]entry{{why.code, "drydock gate: " + why.message}}})
}

// refuseWrite answers a write that cannot be forwarded. Only a client that the registry admits is told that a blob is
// missing, and any other gets the registry's challenge.
func (g *Gate) refuseWrite(ctx context.Context, w http.ResponseWriter, r *http.Request, cause error) {
	if !errors.Is(cause, store.ErrUnknownBlob) {
		g.refuse(w, r, refusalClaim, cause)
		return
	}
	question := (&http.Request{
		Method: http.MethodHead, URL: g.upstream.ResolveReference(&url.URL{Path: path.Join("/", g.upstream.Path, r.URL.Path)}),
		Host: r.Host, Header: http.Header{"Authorization": r.Header["Authorization"]},
	}).WithContext(ctx)
	response, err := g.transport.RoundTrip(question)
	if err != nil {
		g.refuse(w, r, refusalUpstream, err)
		return
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK, http.StatusNotFound:
		g.refuse(w, r, refusalBlob, cause)
	case http.StatusUnauthorized, http.StatusForbidden:
		w.Header()["Www-Authenticate"] = response.Header["Www-Authenticate"]
		w.WriteHeader(response.StatusCode)
	default:
		g.refuse(w, r, refusalClaim, cause)
	}
}
