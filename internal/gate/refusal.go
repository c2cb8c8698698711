package gate

import (
	"encoding/json"
	"net/http"
)

// refusal is a kind of error that the gate answers with itself, instead of passing on the registry's answer.
type refusal struct {
	reason string // reason is the label in drydock_gate_refusals_total.
	status int
	code   string // code is an error code of the distribution specification.
}

var (
	refusalPaused   = refusal{"paused", http.StatusServiceUnavailable, "UNAVAILABLE"}
	refusalClaim    = refusal{"cannot-claim", http.StatusServiceUnavailable, "UNAVAILABLE"}
	refusalManifest = refusal{"manifest-invalid", http.StatusBadRequest, "MANIFEST_INVALID"}
	refusalBlob     = refusal{"manifest-invalid", http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN"}
	refusalSize     = refusal{"manifest-too-large", http.StatusRequestEntityTooLarge, "MANIFEST_INVALID"}
	refusalCrowded  = refusal{"crowded", http.StatusServiceUnavailable, "UNAVAILABLE"}
	refusalUpstream = refusal{"upstream", http.StatusBadGateway, "UNAVAILABLE"}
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
	}{[]entry{{why.code, "drydock gate: " + cause.Error()}}})
}
