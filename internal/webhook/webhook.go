// Package webhook delivers completion events as CloudEvents, signed by the Standard Webhooks scheme.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Sender posts events to one URL.
type Sender struct {
	url    string
	key    []byte
	source string
	client *http.Client
}

// New checks the URL and the secret, which is raw bytes or "whsec_" and base64.
func New(address, secret, source string) (*Sender, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, api.BadInput("the webhook's URL must begin with https:// or http://")
	}
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		var err error
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, api.BadInput("the webhook's secret begins with whsec_, and the rest is not base64")
		}
	}
	if len(key) < 16 {
		return nil, api.BadInput("the webhook's secret needs at least 16 bytes")
	}
	// A redirect would turn the POST into a GET, whose success would lose the event.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Sender{url: address, key: key, source: source, client: &http.Client{Timeout: 10 * time.Second, CheckRedirect: stay}}, nil
}

// Event is the body of a delivery.
type Event struct {
	SpecVersion     string        `json:"specversion"`
	ID              string        `json:"id"`
	Source          string        `json:"source"`
	Type            string        `json:"type"`
	Subject         string        `json:"subject"`
	Time            time.Time     `json:"time,omitzero"`
	DataContentType string        `json:"datacontenttype"`
	Data            api.RawResult `json:"data"`
}

// Send makes one attempt to deliver an event. Its errors leave out the URL, because that often contains a token.
func (s *Sender) Send(ctx context.Context, id string, result api.RawResult) error {
	body, err := json.Marshal(Event{
		SpecVersion: "1.0", ID: id, Source: s.source, Subject: result.Target, Time: result.FinishedAt,
		Type:            "io.drydock.operation." + cmp.Or(string(result.Outcome), string(result.Step), string(api.StepNeedsAttention)),
		DataContentType: "application/json", Data: result,
	})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's URL is malformed")
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/cloudevents+json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", now)
	request.Header.Set("Webhook-Signature", Sign(s.key, id, now, body))
	response, err := s.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return fmt.Errorf("calling the webhook: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d", response.StatusCode)
	}
	return nil
}

// Sign returns the value of the Webhook-Signature header.
func Sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
