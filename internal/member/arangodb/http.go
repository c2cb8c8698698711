package arangodb

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/drydock-ops/drydock/internal/member"
)

const maxAnswerBytes = 64 << 20

// statusError is an answer other than success.
type statusError struct {
	code    int
	message string
}

func (e *statusError) Error() string { return fmt.Sprintf("status %d %.300s", e.code, e.message) }

func status(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.code
	}
	return 0
}

// token is a superuser's, which is the only way into the agents.
func (b backend) token() string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Sprintf(`{"iss":"arangodb","server_id":"drydock","exp":%d}`, time.Now().Add(15*time.Minute).Unix())
	signed := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode([]byte(claims))
	mac := hmac.New(sha256.New, []byte(b.Password))
	mac.Write([]byte(signed))
	return signed + "." + encode(mac.Sum(nil))
}

// endpoint is where a request goes.
type endpoint struct {
	address string
	tls     *tls.Config
}

// send makes one request: a POST of the body if there is one. It decodes the answer unless that is nil.
func (b backend) send(ctx context.Context, to endpoint, path string, body, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, member.Patience)
	defer cancel()
	scheme, method, content := "http://", http.MethodGet, new(bytes.Buffer)
	if to.tls != nil {
		scheme = "https://"
	}
	if body != nil {
		method = http.MethodPost
		if err := json.NewEncoder(content).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, scheme+to.address+path, content)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if b.Password != "" {
		request.Header.Set("Authorization", "bearer "+b.token())
	}
	client := http.Client{
		Transport: &http.Transport{TLSClientConfig: to.tls, DisableKeepAlives: true},
		// A follower redirects to the leader, and would then pass for it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode >= http.StatusMultipleChoices {
		var failure struct{ ErrorMessage string }
		_ = decoder.Decode(&failure) // the status is enough
		err = &statusError{code: response.StatusCode, message: failure.ErrorMessage}
	} else if answer != nil {
		err = decoder.Decode(answer)
	}
	if err != nil {
		return fmt.Errorf("%s %s at %s: %w", method, path, to.address, err)
	}
	return nil
}
