//go:build e2e

package bed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"

	"github.com/stretchr/testify/require"
)

// Browser is a headless Chromium, driven by WebDriver. Its methods select an element by XPath, and wait until it
// appears.
type Browser struct {
	b   *Bed
	url string
}

// Browser starts a headless Chromium for this test.
func (b *Bed) Browser() *Browser {
	b.T.Helper()
	chromium, err := exec.LookPath("chromium")
	require.NoError(b.T, err)
	port := strconv.Itoa(FreePort(b.T))
	b.Start("chromedriver", "--port="+port)
	args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server", "--window-size=1400,1000", "--user-data-dir=" + b.Dir + "/chromium"}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	options, err := json.Marshal(map[string]any{"binary": chromium, "args": args})
	require.NoError(b.T, err)
	w := &Browser{b: b, url: "http://127.0.0.1:" + port + "/session"}
	var session struct{ SessionID string }
	b.Eventually(func() error {
		return w.call(http.MethodPost, "", json.RawMessage(`{"capabilities":{"alwaysMatch":{"goog:chromeOptions":`+string(options)+`}}}`), &session)
	})
	w.url += "/" + session.SessionID
	b.T.Cleanup(func() {
		if b.T.Failed() {
			var text string
			_ = w.call(http.MethodPost, "/execute/sync", map[string]any{"script": "return document.body.innerText", "args": []string{}}, &text)
			b.T.Logf("the page:\n%s", text)
		}
		_ = w.call(http.MethodDelete, "", nil, nil)
	})
	return w
}

func (w *Browser) call(method, path string, input, output any) error {
	var body bytes.Buffer
	if input != nil {
		require.NoError(w.b.T, json.NewEncoder(&body).Encode(input))
	}
	request, err := http.NewRequest(method, w.url+path, &body)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct{ Value json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %.300s", path, answer.Value)
	}
	if output == nil {
		return nil
	}
	return json.Unmarshal(answer.Value, output)
}

// on performs an action on the first matching element that accepts it. It tries every match, because a page may contain
// hidden copies of an element for narrow screens.
func (w *Browser) on(xpath, action string, input map[string]string) {
	w.b.T.Helper()
	w.b.Eventually(func() error {
		var elements []struct {
			ID string `json:"element-6066-11e4-a52e-4f735466cecf"`
		}
		err := w.call(http.MethodPost, "/elements", map[string]string{"using": "xpath", "value": xpath}, &elements)
		for _, element := range elements {
			if action == "" {
				return nil
			}
			if err = w.call(http.MethodPost, "/element/"+element.ID+"/"+action, input, nil); err == nil {
				return nil
			}
		}
		return errors.Join(errors.New("nothing usable at "+xpath), err)
	})
}

// Open loads a page.
func (w *Browser) Open(url string) {
	w.b.T.Helper()
	w.b.Eventually(func() error { return w.call(http.MethodPost, "/url", map[string]string{"url": url}, nil) })
}

// Click clicks an element.
func (w *Browser) Click(xpath string) { w.on(xpath, "click", map[string]string{}) }

// Type types into an element.
func (w *Browser) Type(xpath, text string) { w.on(xpath, "value", map[string]string{"text": text}) }

// Await waits for an element.
func (w *Browser) Await(xpath string) { w.on(xpath, "", nil) }

// See waits for a text on the page.
func (w *Browser) See(text string) { w.Await(fmt.Sprintf("//body[contains(., %q)]", text)) }

// Screenshot saves the window as a PNG.
func (w *Browser) Screenshot(path string) {
	w.b.T.Helper()
	var png []byte
	require.NoError(w.b.T, w.call(http.MethodGet, "/screenshot", nil, &png))
	require.NoError(w.b.T, os.WriteFile(path, png, 0o644))
}
