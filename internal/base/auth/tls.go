package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"time"
)

// nodeName is in every node's certificate. The certificate proves only that a
// node has the secret; each call names the node that it is meant for.
const nodeName = "node.hailring.invalid"

// No clock may part a cluster, so certificates are always valid.
var (
	validFrom  = time.Unix(0, 0)
	validUntil = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

// PeerTLS is the configuration of both ends of a connection between nodes, or
// nil with no secret. Every node derives the same certificate authority from
// the secret, and has it sign a key that lives only in this process.
func (s *Secret) PeerTLS() (*tls.Config, error) {
	if s == nil {
		return nil, nil
	}
	trusted := x509.NewCertPool()
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: nodeName, SessionTicketsDisabled: true,
		RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}
	for i, seed := range s.keys("rpc") {
		key := ed25519.NewKeyFromSeed(seed)
		authority, err := newAuthority(key)
		if err != nil {
			return nil, err
		}
		trusted.AddCert(authority)
		if i == 0 {
			own, err := issue(authority, key)
			if err != nil {
				return nil, err
			}
			config.Certificates = []tls.Certificate{own}
		}
	}
	return config, nil
}

func newAuthority(key ed25519.PrivateKey) (*x509.Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Hailring cluster"}, NotBefore: validFrom, NotAfter: validUntil,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func issue(authority *x509.Certificate, authorityKey ed25519.PrivateKey) (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		DNSNames: []string{nodeName}, NotBefore: validFrom, NotAfter: validUntil, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority, public, authorityKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
}
