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

// statusError is an HTTP response with a status of 300 or above.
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

// token returns a superuser JWT, which is the only credential that agents accept.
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

// send makes one request, which is a POST if there is a body and otherwise a GET. It decodes the response into answer,
// unless answer is nil.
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
		// A follower agent redirects to the leader. Following that would make the leader's answer look like the
		// follower's.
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
		_ = decoder.Decode(&failure) // Without a readable message, the error still has the status.
		err = &statusError{code: response.StatusCode, message: failure.ErrorMessage}
	} else if answer != nil {
		err = decoder.Decode(answer)
	}
	if err != nil {
		return fmt.Errorf("%s %s at %s: %w", method, path, to.address, err)
	}
	return nil
}
