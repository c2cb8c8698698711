package s3

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

const (
	listingHead = `<?xml version="1.0" encoding="UTF-8"?>` + "\n<ListBucketResult><IsTruncated>false</IsTruncated>"
	listingTail = "<EncodingType>url</EncodingType></ListBucketResult>"
	plainObject = "<Contents><Key>a/b%20c</Key><LastModified>2026-01-02T03:04:05.678Z</LastModified>" +
		"<ETag>&#34;e1&#34;</ETag><Size>71</Size><Owner><ID>x</ID><DisplayName></DisplayName></Owner>" +
		"<StorageClass>STANDARD</StorageClass></Contents>"
)

func TestPlainObjectsAreTakenOutOfAListing(t *testing.T) {
	want := driver.Object{Key: "a/b%20c", Size: 71, Modified: time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC), ETag: "e1"}
	for _, quote := range []string{"&#34;", "&quot;", `"`, ""} {
		object := strings.ReplaceAll(plainObject, "&#34;", quote)

		objects, rest := skim([]byte(listingHead + object + object + listingTail))

		require.Equal(t, []driver.Object{want, want}, objects)
		require.Equal(t, listingHead+listingTail, string(rest))
	}
}

func TestAnyOtherListingIsLeftWholeToTheSDK(t *testing.T) {
	changed := func(from, to string) string {
		return plainObject + strings.Replace(plainObject, from, to, 1) + plainObject
	}
	for name, objects := range map[string]string{
		"an entity in a key":       changed("a/b", "a&amp;b"),
		"CDATA in a key":           changed("a/b%20c", "<![CDATA[a]]>"),
		"no key":                   changed("<Key>a/b%20c</Key>", ""),
		"no time":                  changed("<LastModified>2026-01-02T03:04:05.678Z</LastModified>", ""),
		"another form of time":     changed(".678Z", ""),
		"a size that is no number": changed("71", " 71"),
		"an empty element":         changed("<Size>", "<Restore/><Size>"),
		"an attribute":             changed("<Contents>", `<Contents xmlns="">`),
		"an element left open":     changed("</StorageClass>", ""),
		"space between objects":    plainObject + "\n" + plainObject,
		"space between fields":     changed("<Size>", "\n<Size>"),
		"a comment":                "<!--" + plainObject + "-->",
		"half an object":           plainObject + plainObject[:len(plainObject)/2],
	} {
		listing := listingHead + objects + listingTail

		skimmed, rest := skim([]byte(listing))

		require.Empty(t, skimmed, name)
		require.Equal(t, listing, string(rest), name)
	}
}
