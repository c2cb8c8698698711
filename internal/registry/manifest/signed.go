package manifest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
)

// Payload returns the bytes by whose digest the registry knows a manifest: all of them, except that
// a signed schema 1 manifest is known without its signatures.
func Payload(content []byte) []byte {
	if !bytes.Contains(content, []byte(`"signatures"`)) {
		return content
	}
	var signed struct {
		SchemaVersion int `json:"schemaVersion"`
		Signatures    []struct {
			Protected string `json:"protected"`
		} `json:"signatures"`
	}
	if json.Unmarshal(content, &signed) != nil || signed.SchemaVersion != 1 || len(signed.Signatures) == 0 {
		return content
	}
	var format struct {
		Length int    `json:"formatLength"`
		Tail   string `json:"formatTail"`
	}
	header, err := base64.RawURLEncoding.DecodeString(signed.Signatures[0].Protected)
	if err != nil || json.Unmarshal(header, &format) != nil || format.Length <= 0 || format.Length > len(content) {
		return content
	}
	tail, err := base64.RawURLEncoding.DecodeString(format.Tail)
	if err != nil {
		return content
	}
	return slices.Concat(content[:format.Length], tail)
}
