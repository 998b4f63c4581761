package node

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
)

// writeCertificate puts a new certificate and its key in one file.
func writeCertificate(t *testing.T, path string) *x509.Certificate {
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

func TestHTTPS(t *testing.T) {
	const anyPort = "127.0.0.1:0"
	path, trusted := filepath.Join(t.TempDir(), "node.pem"), x509.NewCertPool()
	trusted.AddCert(writeCertificate(t, path))
	n, err := Open(Config{DataDir: t.TempDir(), HTTP: anyPort, RPC: anyPort, Gossip: anyPort, TLSCert: path, TLSKey: path, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- n.Run(t.Context()) }()
	t.Cleanup(func() { <-stopped })

	ask := func(url string, roots *x509.CertPool) error {
		api, err := client.New(client.Config{URLs: []string{url}, HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}})
		if err != nil {
			t.Fatal(err)
		}
		defer api.Close()
		_, err = api.Cluster(t.Context())
		return err
	}
	if err := ask(n.URL(), trusted); err != nil {
		t.Error(err)
	}
	if err := ask(strings.Replace(n.URL(), "https", "http", 1), trusted); err == nil {
		t.Error("plain HTTP was served")
	}
	if err := ask(n.URL(), x509.NewCertPool()); err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a client that does not trust the certificate should say so at once, and got %v", err)
	}
}

func TestCertificateFollowsItsFiles(t *testing.T) {
	var log strings.Builder
	path, now := filepath.Join(t.TempDir(), "node.pem"), time.Now()
	c := &certificate{certFile: path, keyFile: path, log: slog.New(slog.NewTextHandler(&log, nil))}
	expect := func(when string, want *x509.Certificate) {
		t.Helper()
		if now = now.Add(certificateMaxAge); !c.at(now).Leaf.Equal(want) {
			t.Errorf("the wrong certificate %s", when)
		}
	}
	first := writeCertificate(t, path)
	expect("at first", first)
	if err := os.Truncate(path, 100); err != nil {
		t.Fatal(err)
	}
	expect("while half written", first)
	expect("while still half written", first)
	expect("once renewed", writeCertificate(t, path))
	if strings.Count(log.String(), "\n") != 1 {
		t.Errorf("want one warning, got %q", log.String())
	}
}
