package layout

import (
	"crypto"
	"crypto/sha256"
	_ "crypto/sha512" // This registers SHA-384 and SHA-512 with package crypto.
	"encoding/hex"
	"hash"
	"strings"
)

// Canonical is the algorithm under which the registry stores content, whichever one a client used.
const Canonical = "sha256"

// Algorithms lists the hash algorithms that the registry supports.
var Algorithms = []string{Canonical, "sha384", "sha512"}

// Digest is a validated "algorithm:hex", and so is safe to use in a path.
type Digest string

// ParseDigest accepts exactly the digests that the registry does.
func ParseDigest(text string) (Digest, bool) {
	algorithm, sum, _ := strings.Cut(text, ":")
	h := hashOf(algorithm)
	if h == 0 || len(sum) != 2*h.Size() || !IsHex(sum) {
		return "", false
	}
	return Digest(text), true
}

// ParseLink returns the digest in the content of a link file.
func ParseLink(content []byte) (Digest, error) {
	d, ok := ParseDigest(string(content))
	if !ok {
		return "", ErrBadLink
	}
	return d, nil
}

// IsAlgorithm reports whether the registry knows a hash by this name.
func IsAlgorithm(name string) bool { return hashOf(name) != 0 }

// hashOf returns 0 for an algorithm that the registry does not know.
func hashOf(algorithm string) crypto.Hash {
	switch algorithm {
	case Canonical:
		return crypto.SHA256
	case "sha384":
		return crypto.SHA384
	case "sha512":
		return crypto.SHA512
	}
	return 0
}

var hexDigits = func() (table [256]bool) {
	for _, c := range "0123456789abcdef" {
		table[c] = true
	}
	return table
}()

// IsHex reports whether text has only lower-case hexadecimal digits.
func IsHex(text string) bool {
	for i := range len(text) {
		if !hexDigits[text[i]] {
			return false
		}
	}
	return true
}

// DigestOf is the canonical digest of data.
func DigestOf(data []byte) Digest {
	sum := sha256.Sum256(data)
	return FromSum(sum[:])
}

// FromSum is the digest for a finished SHA-256.
func FromSum(sum []byte) Digest {
	const prefix = Canonical + ":"
	text := append(make([]byte, 0, len(prefix)+2*sha256.Size), prefix...)
	return Digest(hex.AppendEncode(text, sum))
}

// Algorithm is the part before the colon.
func (d Digest) Algorithm() string {
	algorithm, _, _ := strings.Cut(string(d), ":")
	return algorithm
}

// Hex is the part after the colon.
func (d Digest) Hex() string {
	_, sum, _ := strings.Cut(string(d), ":")
	return sum
}

// NewHash starts a hash of d's algorithm.
func (d Digest) NewHash() hash.Hash { return hashOf(d.Algorithm()).New() }

// Matches reports whether the content that was written to h, a hash from NewHash, has the digest d.
func (d Digest) Matches(h hash.Hash) bool { return hex.EncodeToString(h.Sum(nil)) == d.Hex() }
