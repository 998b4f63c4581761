package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestHTTPS(t *testing.T) {
	const anyPort = "127.0.0.1:0"
	path, trusted := filepath.Join(t.TempDir(), "node.pem"), x509.NewCertPool()
	trusted.AddCert(testkit.WriteCertificate(t, path))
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
