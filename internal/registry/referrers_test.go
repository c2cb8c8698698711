package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

var followerSuffixes = []string{".sig", ".att", ".sbom", "", ".src", ".image-locations.imgpkg", "-metadata"}

// sign pushes one manifest under each kind of tag that follows subject.
func sign(s *st.Store, repo string, subject st.Content) map[string]st.Content {
	signatures := map[string]st.Content{}
	for _, suffix := range followerSuffixes {
		tag := subject.FollowerTag(suffix)
		signatures[tag] = s.Push(repo, tag, st.Image(tag))
	}
	return signatures
}

func TestRegistryReferrerStaysAndGoesWithItsSubject(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		subject := s.Push("app", "v1", st.Image("subject"))
		sbom := s.Push("app", "", st.Image("sbom").About(subject))
		signature := s.Push("app", "", st.Index(st.Image("signature")).About(sbom))

		require.Zero(t, collectOld(s, Options{}).Removed)
		s.Pulls("app", "", sbom)
		s.Pulls("app", "", signature)

		s.Push("app", "v1", st.Image("next"))
		collectOld(s, Options{})
		s.Freed(subject, sbom, signature)
	})
}

func TestRegistrySignatureTagsFollowTheirSubject(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		images := pushDaily(s, "app", "v1", "v2", "v3")
		going, staying := sign(s, "app", images["v1"]), sign(s, "app", images["v2"])
		s.AgeTree(st.Blobs, old)
		s.AgeTree(st.Repositories+"/app/_layers", old)
		s.AgeTree(st.Repositories+"/app/_manifests/revisions", old)
		for _, suffix := range followerSuffixes { // the most recently used tags of all
			s.AgeTree(st.TagDir("app", images["v1"].FollowerTag(suffix)), day)
			s.AgeTree(st.TagDir("app", images["v2"].FollowerTag(suffix)), day)
		}

		report := collect(s, keepLast(2))

		require.EqualValues(t, 1+len(going), report.Removed.Tags)
		s.Pulls("app", "v2", images["v2"])
		for tag, signature := range staying {
			s.Pulls("app", tag, signature)
		}
		for tag, signature := range going {
			s.Lacks("app", tag)
			s.Freed(signature)
		}
		require.NoDirExists(t, s.Path(st.RevisionDir("app", images["v1"].Digest)))
	})
}

func TestRegistryOnlyAttachmentsTakeNoPlace(t *testing.T) {
	subject := st.Image("app:v1")
	for name, test := range map[string]struct {
		tag     string
		content st.Content
		follows bool
	}{
		"a source image":          {subject.FollowerTag(".src"), st.Image("source"), true},
		"a signature with prefix": {"prod-" + subject.FollowerTag(".sig"), st.Image("signature"), true},
		"a pin of imgpkg":         {subject.FollowerTag(".imgpkg"), subject, false},
		"a pin of oc-mirror":      {subject.FollowerTag(""), subject, false},
		"named after its base":    {"tools-on-" + subject.FollowerTag(""), st.Image("tools"), false},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				s.Push("app", test.tag, test.content)
				s.Age(old)
				pushDaily(s, "app", "v1", "v2", "v3")
				s.AgeTree(st.TagDir("app", test.tag), day)

				collect(s, keepLast(2))

				want := map[bool][]string{true: {"v2", "v3"}, false: {test.tag, "v3"}}[test.follows]
				if test.content.Digest == subject.Digest {
					want = append(want, "v1") // A kept image keeps all its tags.
				}
				require.ElementsMatch(t, want, tagsOf(s, "app"))
			})
		})
	}
}

func TestRegistrySignatureTagsOutliveTheirSubjectUntilRetentionRuns(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		subject := s.Push("app", "v1", st.Image("signed"))
		signatures := sign(s, "app", subject)
		s.Push("app", "v1", st.Image("next"))

		require.Zero(t, collectOld(s, Options{}).Removed.Tags, "without retention, no tag goes")
		s.Freed(subject)
		require.Empty(t, collectOld(s, Options{}).Warnings)

		require.EqualValues(t, len(signatures), collectOld(s, keepLast(100)).Removed.Tags)
		require.Equal(t, []string{"v1"}, tagsOf(s, "app"))
		require.NoDirExists(t, s.Path(st.RevisionDir("app", subject.Digest)))
	})
}

func TestRegistryReferrerThatListsItsSubjectGoesFirst(t *testing.T) {
	s := st.New(t)
	subject := st.Image("subject")
	bundle := s.Push("app", "", st.Index(subject).About(subject))
	s.Push("app", "v1", st.Image("kept"))

	collectOld(s, Options{})

	s.Freed(bundle)
}
