package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func using(opts Options, refs ...string) Options {
	opts.InUse.Hosts = []string{"registry.example", "Mirror.example:5000"}
	for _, ref := range refs {
		opts.InUse.Images = append(opts.InUse.Images, Image{Ref: ref, UsedBy: "cronjob default/report"})
	}
	return opts
}

func TestRegistryPinnedImageStaysAfterItsTagMoves(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		pinned := s.Push("app", "v1", st.Index(st.Image("pinned")))
		s.Push("app", "v1", st.Image("next"))
		opts := using(Options{Consulted: []string{"prod", "staging"}}, "registry.example/app@"+pinned.Digest)

		report := collectOld(s, opts)

		s.Pulls("app", "", pinned)
		require.Equal(t, st.Size(pinned), keptFor(report, api.KeptInUse).Bytes)
		require.Equal(t, opts.Consulted, report.Consulted)
	})
}

func TestRegistryUnreadableClusterKeepsEveryManifestAndTag(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		pushDaily(s, "app", "v1", "v2")
		untagged, loose := s.Push("app", "", st.Image("untagged")), st.Layer("loose")
		require.NoError(t, s.PutBlob("app", loose))
		opts := keepLast(1)
		opts.InUse.Unknown = "context prod: connection refused"

		report := collectOld(s, opts)

		require.Equal(t, api.Removed{Blobs: 1, Bytes: st.Size(loose)}, report.Removed)
		require.Contains(t, report.Warnings[report.LeadingWarnings].Message, "connection refused")
		s.Pulls("app", "", untagged)
	})
}

func TestWhichReferencesKeepAnImage(t *testing.T) {
	image := st.Image("team/app:latest")
	const nothing, manifest, tag = "nothing", "manifest", "tag"
	for name, test := range map[string]struct {
		opts  Options
		keeps string
	}{
		"a tag at a host":             {using(Options{}, "registry.example/team/app:latest"), tag},
		"no tag":                      {using(Options{}, "registry.example/team/app"), tag},
		"a default port":              {using(Options{}, "registry.example:443/team/app"), tag},
		"another case":                {using(Options{}, "mirror.EXAMPLE:5000/team/app"), tag},
		"another port":                {using(Options{}, "registry.example:5000/team/app"), nothing},
		"another host":                {using(Options{}, "quay.io/team/app"), nothing},
		"Docker Hub":                  {using(Options{}, "team/app"), nothing},
		"another repository":          {using(Options{}, "registry.example/app"), nothing},
		"a malformed reference":       {using(Options{}, "${IMAGE}", ""), nothing},
		"no hosts are known":          {Options{InUse: InUse{Images: []Image{{Ref: "quay.io/team/app"}}}}, tag},
		"a digest anywhere":           {using(Options{}, "proxy.example/cache/team/app@"+image.Digest), manifest},
		"a tag and a digest":          {using(Options{}, "registry.example/team/app:gone@"+image.Digest), manifest},
		"a resolved ID":               {using(Options{}, "docker-pullable://10.0.0.1:5000/team/app@"+image.Digest), manifest},
		"a configuration's ID":        {using(Options{}, image.Blobs[0].Digest), manifest},
		"a pod at an unlisted host":   {using(Options{}, "alias.example/team/app", "alias.example/team/app@"+image.Digest), tag},
		"listed without a host":       {Options{Request: Request{KeepRefs: []string{"team/app:latest"}}}, tag},
		"listed with any host":        {Options{Request: Request{KeepRefs: []string{"localhost:5000/team/app"}}}, tag},
		"listed by a bare digest":     {Options{Request: Request{KeepRefs: []string{image.Digest}}}, manifest},
		"listed under another's name": {Options{Request: Request{KeepRefs: []string{"team/other"}}}, nothing},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			pushDaily(s, "team/app", "latest", "newest")
			test.opts.Retention = keepLast(1).Retention

			collect(s, test.opts)

			keeps := nothing
			if st.Pull(s, "team/app", "latest", image) == nil {
				keeps = tag
			} else if st.Pull(s, "team/app", "", image) == nil {
				keeps = manifest
			}
			require.Equal(t, test.keeps, keeps)
		})
	}
}

func TestListedReferenceThatMatchesNothingIsAWarning(t *testing.T) {
	s := st.New(t)
	s.Push("app", "v1", st.Image("one"))

	warned(t, collect(s, Options{Request: Request{KeepRefs: []string{"app:v1", "ap:v1"}}}).Warnings, "ap:v1")
}
