package storetest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"strings"
)

// Client speaks the distribution protocol one request at a time, and never retries.
type Client struct {
	URL string
	// HTTP and Header may be nil.
	HTTP   *http.Client
	Header http.Header
}

// Answer is a whole response.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do sends a request to a path or URL. Headers come in pairs.
func (c Client) Do(ctx context.Context, method, target string, body io.Reader, headers ...string) (Answer, error) {
	if strings.HasPrefix(target, "/") {
		target = c.URL + target
	}
	request, err := http.NewRequestWithContext(ctx, method, target, body)
	if err != nil {
		return Answer{}, err
	}
	maps.Copy(request.Header, c.Header)
	for i := 0; i+1 < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	client := c.HTTP
	if client == nil {
		client = http.DefaultClient
	}
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, content}, err
}

// Expect is Do with any other status as an error. A 404 is fs.ErrNotExist.
func (c Client) Expect(status int, method, target string, body []byte, headers ...string) (Answer, error) {
	a, err := c.Do(context.Background(), method, target, bytes.NewReader(body), headers...)
	switch {
	case err != nil || a.Status == status:
		return a, err
	case a.Status == http.StatusNotFound:
		return a, fmt.Errorf("%s %s: %w: %s", method, target, fs.ErrNotExist, a.Body)
	}
	return a, fmt.Errorf("%s %s: %d %s", method, target, a.Status, a.Body)
}

// BeginUpload returns the new upload's URL, which has a query.
func (c Client) BeginUpload(repo string) (string, error) {
	a, err := c.Expect(http.StatusAccepted, http.MethodPost, "/v2/"+repo+"/blobs/uploads/", nil)
	return a.Header.Get("Location"), err
}

// PutBlob skips a blob that the repository has, as every real client does.
func (c Client) PutBlob(repo string, blob Content) error {
	if _, err := c.Expect(http.StatusOK, http.MethodHead, "/v2/"+repo+"/blobs/"+blob.Digest, nil); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	location, err := c.BeginUpload(repo)
	if err == nil {
		_, err = c.Expect(http.StatusCreated, http.MethodPut, location+"&digest="+blob.Digest, blob.Body)
	}
	return err
}

func (c Client) PutManifest(repo, reference string, m Content) error {
	_, err := c.Expect(http.StatusCreated, http.MethodPut, "/v2/"+repo+"/manifests/"+reference, m.Body, "Content-Type", m.MediaType)
	return err
}

func (c Client) GetBlob(repo, digest string) ([]byte, error) {
	a, err := c.Expect(http.StatusOK, http.MethodGet, "/v2/"+repo+"/blobs/"+digest, nil)
	return a.Body, err
}

func (c Client) GetManifest(repo, reference string) ([]byte, error) {
	a, err := c.Expect(http.StatusOK, http.MethodGet, "/v2/"+repo+"/manifests/"+reference, nil, "Accept", ImageType+", "+IndexType)
	return a.Body, err
}

func (c Client) Catalog() ([]string, error) {
	a, err := c.Expect(http.StatusOK, http.MethodGet, "/v2/_catalog", nil)
	if err != nil {
		return nil, err
	}
	var catalog struct {
		Repositories []string `json:"repositories"`
	}
	err = json.Unmarshal(a.Body, &catalog)
	return catalog.Repositories, err
}
