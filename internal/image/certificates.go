package image

import (
	"encoding/pem"
	"os"

	"github.com/drydock-ops/drydock/api"
)

// bundles are where Debian, Red Hat, SUSE, and macOS and Alpine keep their certificate authorities.
var bundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// Certificates returns the certificate authorities of $SSL_CERT_FILE, or else of this machine's bundle.
func Certificates() ([]byte, error) {
	if file := os.Getenv("SSL_CERT_FILE"); file != "" {
		return readCertificates(file)
	}
	for _, file := range bundles {
		if _, err := os.Stat(file); err == nil {
			return readCertificates(file)
		}
	}
	return nil, api.Refused("this machine has no bundle of CA certificates for Drydock's image; name a PEM file with SSL_CERT_FILE")
}

// readCertificates drops all else that the file holds, because a private key must not be published in an image.
func readCertificates(file string) (certificates []byte, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, api.BadInput("reading the CA certificates for Drydock's image: %v; name another PEM file with SSL_CERT_FILE", err)
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	if len(certificates) == 0 {
		return nil, api.BadInput("%s has no CA certificate for Drydock's image; name another PEM file with SSL_CERT_FILE", file)
	}
	return certificates, nil
}
