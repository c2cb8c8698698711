package postgres

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/drydock-ops/drydock/internal/sleep"
)

const (
	certificateFile = "tls.crt"
	keyFile         = "tls.key"
)

// NewCredentials returns a key and a self-signed certificate, keyed by file name. One operation's executor and its
// temporary repository host both use them to authenticate each other.
func NewCredentials(host string) (map[string][]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, DNSNames: []string{host},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return map[string][]byte{
		certificateFile: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		keyFile:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}, err
}

// copySecret makes private copies of a mounted Secret's files for the database's user, because pgBackRest rejects a key
// file that anyone else can read.
func (o *owner) copySecret(from, to string) error {
	files, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "..") { // The kubelet uses these entries to update the Secret atomically.
			continue
		}
		content, err := os.ReadFile(filepath.Join(from, file.Name()))
		if err == nil {
			err = o.write(filepath.Join(to, file.Name()), content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tls copies the credentials to the private directory, and returns the pgBackRest options that name them.
func (h *Host) tls(p *programs, prefix string) ([]string, error) {
	if err := p.copySecret(h.Credentials, p.temp); err != nil {
		return nil, err
	}
	certificate := filepath.Join(p.temp, certificateFile)
	return []string{
		prefix + "-ca-file=" + certificate, prefix + "-cert-file=" + certificate, prefix + "-key-file=" + filepath.Join(p.temp, keyFile),
	}, nil
}

// reach waits for the repository host, which starts at the same time as the executor, and returns the pgBackRest
// options that connect to it.
func (h *Host) reach(ctx context.Context, p *programs, pgbackrest, prefix string) ([]string, error) {
	port := strconv.Itoa(h.Port)
	for deadline := time.Now().Add(h.Wait.Std()); ; {
		_, err := p.run(p.command(ctx, pgbackrest, "--no-config", "--io-timeout=2", "--tls-server-port="+port, "server-ping", h.Name))
		if err == nil {
			break
		}
		if time.Now().After(deadline) || sleep.For(ctx, 250*time.Millisecond) != nil {
			return nil, errors.Join(ctx.Err(), fmt.Errorf("the repository host %s did not answer within %s: %w", h.Name, h.Wait, err))
		}
	}
	options, err := h.tls(p, prefix)
	return append(options, prefix+"="+h.Name, prefix+"-type=tls", prefix+"-port="+port), err
}

// Serve runs a pgBackRest repository host on address until ctx ends. It serves one stanza from the directory r.Path.
func Serve(ctx context.Context, address string, r Repository) error {
	o, err := ownerOf(r.Path)
	if err != nil {
		return err
	}
	p, err := newPrograms(o, "")
	if err != nil {
		return err
	}
	defer p.close()
	options, err := r.Host.tls(p, "--tls-server")
	if err != nil {
		return err
	}
	// The process that serves a connection gets its options from the configuration file, not from the server's command
	// line.
	config := filepath.Join(p.temp, "pgbackrest.conf")
	if err := p.write(config, []byte("[global]\nlog-level-file=off\n")); err != nil {
		return err
	}
	command := p.command(ctx, "pgbackrest", append(options, "--config="+config, "--tls-server-address="+address,
		"--tls-server-port="+strconv.Itoa(r.Host.Port), "--tls-server-auth="+r.Host.Name+"="+r.Stanza, "server")...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	if err := command.Run(); ctx.Err() == nil {
		return err
	}
	return nil
}
