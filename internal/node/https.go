package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// certificateMaxAge is how long a certificate is used before its files are read again.
const certificateMaxAge = 10 * time.Second

// httpsConfig is the TLS of the API's listener, or nil for plain HTTP.
func httpsConfig(config Config) (*tls.Config, error) {
	switch {
	case config.TLSCert == "" && config.TLSKey == "":
		return nil, nil
	case config.TLSCert == "" || config.TLSKey == "":
		return nil, errors.New("HTTPS needs both --tls-cert and --tls-key")
	}
	c := &certificate{certFile: config.TLSCert, keyFile: config.TLSKey, log: config.Log}
	if err := c.load(time.Now()); err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.at(time.Now()), nil },
	}, nil
}

// certificate follows its files, so that renewing it needs no restart.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	readAt  time.Time
	failing bool
}

func (c *certificate) load(now time.Time) error {
	c.readAt = now
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	c.current = &pair
	return nil
}

func (c *certificate) at(now time.Time) *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.readAt) >= certificateMaxAge {
		err := c.load(now)
		if err != nil && !c.failing {
			c.log.Warn("keeping the last good HTTPS certificate", "error", err)
		}
		c.failing = err != nil
	}
	return c.current
}
