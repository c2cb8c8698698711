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

func changedObject(from, to string) string { return strings.Replace(plainObject, from, to, 1) }

func TestObjectsAreTakenOutOfAListing(t *testing.T) {
	want := driver.Object{Key: "a/b%20c", Size: 71, Modified: time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC), ETag: "e1"}
	for name, object := range map[string]string{
		"plain":                plainObject,
		"named entities":       strings.ReplaceAll(plainObject, "&#34;", "&quot;"),
		"no quotes":            strings.ReplaceAll(plainObject, "&#34;", ""),
		"an entity in a key":   changedObject("a/b", "a&#47;b"),
		"CDATA in a key":       changedObject("a/b", "<![CDATA[a/]]>b"),
		"a time with no zone":  changedObject(".678Z", ".678"),
		"an empty element":     changedObject("<Size>", "<Restore/><Size>"),
		"an attribute":         changedObject("<Contents>", `<Contents xmlns="">`),
		"space between fields": changedObject("<Size>", "\n <Size>"),
		"a nested Key":         changedObject("<ID>x</ID>", "<Key>x</Key>"),
	} {
		objects, rest, err := splitContents([]byte(listingHead + object + object + listingTail))

		require.NoError(t, err, name)
		require.Equal(t, []driver.Object{want, want}, objects, name)
		require.Equal(t, listingHead+listingTail, string(rest), name)
	}
}

func TestAListingWithAMalformedObjectIsIncomplete(t *testing.T) {
	for name, object := range map[string]string{
		"no key":                   changedObject("<Key>a/b%20c</Key>", ""),
		"no time":                  changedObject("<LastModified>2026-01-02T03:04:05.678Z</LastModified>", ""),
		"a size that is no number": changedObject("71", "many"),
		"an element left open":     changedObject("</StorageClass>", ""),
		"an object left open":      changedObject("</Contents>", ""),
		"half an object":           plainObject[:len(plainObject)/2],
		"an empty object":          "<Contents/>",
		"a zero byte":              "\x00",
	} {
		_, _, err := splitContents([]byte(listingHead + plainObject + object + plainObject + listingTail))

		require.ErrorIs(t, err, errIncomplete, name)
	}
}
