package listener

import (
	"crypto/x509"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/test/testkit"
)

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
	first := testkit.WriteCertificate(t, path)
	expect("at first", first)
	if err := os.Truncate(path, 100); err != nil {
		t.Fatal(err)
	}
	expect("while half written", first)
	expect("while still half written", first)
	expect("once renewed", testkit.WriteCertificate(t, path))
	if strings.Count(log.String(), "\n") != 1 {
		t.Errorf("want one warning, got %q", log.String())
	}
}
