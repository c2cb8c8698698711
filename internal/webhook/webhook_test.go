package webhook_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/webhook"
)

// The values are the test vector of the Standard Webhooks libraries.
func TestTheSignatureIsTheStandardOne(t *testing.T) {
	key, err := base64.StdEncoding.DecodeString("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	require.NoError(t, err)
	require.Equal(t, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
		webhook.Sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`)))
}

func TestARedirectIsNoDeliveryAndErrorsHideTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	sender, err := webhook.New(server.URL+"/token", "sixteen-bytes-or-more", "test")
	require.NoError(t, err)
	require.EqualError(t, sender.Send(t.Context(), "id", api.RawResult{}), "the webhook answered 302")
	server.Close()
	err = sender.Send(t.Context(), "id", api.RawResult{})
	require.Error(t, err)
	require.NotContains(t, err.Error(), "token")
}
