package testkit

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"testing"
	"time"
)

// WriteCertificate puts a new certificate and its key in one file.
func WriteCertificate(t *testing.T, path string) *x509.Certificate {
	t.Helper()
	public, private, keyErr := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, createErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	parsed, parseErr := x509.ParseCertificate(der)
	key, marshalErr := x509.MarshalPKCS8PrivateKey(private)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := errors.Join(keyErr, createErr, parseErr, marshalErr, os.WriteFile(path, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	return parsed
}
