package storetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certificate is self-signed, and serves as a server's, a client's or an authority's.
type Certificate struct {
	PEM, KeyPEM []byte
	Pair        tls.Certificate
	Key         *ecdsa.PrivateKey
}

// NewCertificate makes one for an IP address, and for any DNS names.
func NewCertificate(t testing.TB, ip string, names ...string) (c Certificate) {
	t.Helper()
	var err error
	c.Key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: ip}, IPAddresses: []net.IP{net.ParseIP(ip)}, DNSNames: names,
		IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, c.Key.Public(), c.Key)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(c.Key)
	require.NoError(t, err)
	c.PEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	c.KeyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	c.Pair, err = tls.X509KeyPair(c.PEM, c.KeyPEM)
	require.NoError(t, err)
	return c
}

// Pool trusts only this certificate.
func (c Certificate) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(c.PEM)
	return pool
}
