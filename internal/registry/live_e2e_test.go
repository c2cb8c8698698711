//go:build e2e

package registry

import (
	"errors"
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func eachGated(t *testing.T, test func(t *testing.T, s *st.Store, client st.Client)) {
	t.Helper()
	st.EachRegistry(t, func(t *testing.T, version string) {
		s, client := st.Gated(t, version, "")
		test(t, s, client)
	})
}

// Each client is told that the registry has the image's blobs, a collection removes what it found
// to be garbage a moment before, and only then does the manifest arrive.
func TestRegistryPushSpansACollection(t *testing.T) {
	image := st.Image("image")
	for name, prepare := range map[string]func(client st.Client, repo string, blob st.Content) error{
		"HEAD": func(client st.Client, repo string, blob st.Content) error {
			_, err := client.Expect(http.StatusOK, http.MethodHead, "/v2/"+repo+"/blobs/"+blob.Digest, nil)
			return err
		},
		"upload": func(client st.Client, _ string, blob st.Content) error { return client.PutBlob("new", blob) },
		"mount": func(client st.Client, repo string, blob st.Content) error {
			_, err := client.Expect(http.StatusCreated, http.MethodPost, "/v2/new/blobs/uploads/?from="+repo+"&mount="+blob.Digest, nil)
			return err
		},
	} {
		for _, behindALink := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				eachGated(t, func(t *testing.T, s *st.Store, client st.Client) {
					s.Push("old", "", image)
					garbage := s.Push("old", "", st.Image("garbage"))
					s.Age(old)
					if behindALink {
						relocate(s, st.Repositories+"/old")
					}

					collectAround(s, Options{}, func() {
						for _, blob := range image.Blobs {
							require.NoError(t, prepare(client, "old", blob))
						}
					})

					repo := map[bool]string{true: "old", false: "new"}[name == "HEAD"]
					require.NoError(t, client.PutManifest(repo, "v1", image))
					s.Pulls(repo, "v1", image)
					s.Freed(garbage)
				})
			})
		}
	}
}

func TestRegistryRetagDuringACollection(t *testing.T) {
	eachGated(t, func(t *testing.T, s *st.Store, client st.Client) {
		retagged, listed := s.Push("app", "", st.Index(st.Image("retagged"))), s.Push("app", "", st.Image("listed"))
		headed := s.Push("app", "", st.Image("containerd skips the PUT"))
		s.Age(old)

		collectAround(s, Options{Request: Request{AllowMostlyUntagged: true}}, func() {
			require.NoError(t, client.PutManifest("app", "v1", retagged))
			require.NoError(t, client.PutManifest("app", "v2", st.Index(listed)))
			_, err := client.Expect(http.StatusOK, http.MethodHead, "/v2/app/manifests/"+headed.Digest, nil, "Accept", st.ImageType)
			require.NoError(t, err)
		})

		s.Pulls("app", "v1", retagged)
		s.Pulls("app", "v2", st.Index(listed))
		s.Pulls("app", "", headed)
	})
}

func TestRegistryUploadBySHA512RevivesTheOldCopy(t *testing.T) {
	eachGated(t, func(t *testing.T, s *st.Store, _ st.Client) {
		require.NoError(t, s.PutBlob("old", st.Layer("layer")))
		s.Age(old)
		var image st.Content

		collectAround(s, Options{}, func() { image, _ = pushBySHA512(s, "new", "v1", "layer") })

		s.Pulls("new", "v1", image)
	})
}

func TestRegistryAbandonedUploadGoesBesideAStalledOne(t *testing.T) {
	eachGated(t, func(t *testing.T, s *st.Store, client st.Client) {
		abandoned, err := client.BeginUpload("app")
		require.NoError(t, err)
		_, err = client.Expect(http.StatusAccepted, http.MethodPatch, abandoned, []byte("half"))
		require.NoError(t, err)
		slow, err := client.BeginUpload("app")
		require.NoError(t, err)
		blob := st.Layer("slowly")
		body, writer := io.Pipe()
		answered := make(chan st.Answer)
		go func() {
			answer, _ := client.Do(t.Context(), http.MethodPatch, slow, body, "Expect", "100-continue")
			answered <- answer
		}()
		_, err = writer.Write(blob.Body[:3]) // returns once the registry has asked for the body
		require.NoError(t, err)

		s.Age(old)
		report := collectAround(s, Options{}, func() {})

		require.EqualValues(t, 1, report.Removed.Uploads)
		left, err := os.ReadDir(s.Path(st.Repositories + "/app/_uploads"))
		require.NoError(t, err)
		require.Len(t, left, 1)
		require.Empty(t, report.Warnings)
		_, err = writer.Write(blob.Body[3:])
		require.NoError(t, errors.Join(err, writer.Close()))
		_, err = client.Expect(http.StatusCreated, http.MethodPut, (<-answered).Header.Get("Location")+"&digest="+blob.Digest, nil)
		require.NoError(t, err)
	})
}

// Only Distribution 3 deletes a tag without its manifest.
func TestRegistryImagesOfDeletedTagsNeedNoConsent(t *testing.T) {
	s, client := st.Gated(t, st.Registry3, "")
	images := pushMany(s, 1, "latest")
	s.Push("library/app0", "v1", st.Image("kept"))
	_, err := client.Expect(http.StatusAccepted, http.MethodDelete, "/v2/library/app0/manifests/latest", nil)
	require.NoError(t, err)

	collectOld(s, Options{})

	s.Freed(images...)
}

func TestRegistryDeletedImageIsCollected(t *testing.T) {
	eachGated(t, func(t *testing.T, s *st.Store, client st.Client) {
		image := s.Push("app", "v1", st.Image("deleted"))
		_, err := client.Expect(http.StatusAccepted, http.MethodDelete, "/v2/app/manifests/"+image.Digest, nil)
		require.NoError(t, err)

		require.Empty(t, collectOld(s, Options{}).Warnings)

		s.Freed(image)
		catalog, err := s.Catalog()
		require.NoError(t, err)
		require.Empty(t, catalog)
	})
}
