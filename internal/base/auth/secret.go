// Package auth reads a cluster's secret file, and derives from it a separate key
// for gossip, for calls between nodes, for quotes and for API tokens. A token is a JWT,
// under HS256, that names a role and a subject and always expires.
package auth

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	minCharacters = 32
	maxFileBytes  = 4096
	maxLines      = 2
	keyBytes      = 32
)

// Secret is the content of a secret file. Its first line signs and encrypts. A
// second is only accepted from others, which lets a running cluster change its
// secret. A nil *Secret means that there is none, and has no keys.
type Secret struct{ lines []string }

// GenerateSecret returns a new line for a secret file.
func GenerateSecret() string {
	random := make([]byte, keyBytes)
	_, _ = rand.Read(random) // never fails
	return hex.EncodeToString(random)
}

// LoadSecret reads a secret file. No error quotes its content.
func LoadSecret(path string) (*Secret, error) {
	text, err := read(path)
	var s *Secret
	if err == nil {
		s, err = ParseSecret(text)
	}
	if err != nil {
		return nil, fmt.Errorf("secret file: %w; make one with: hailring secret --out FILE", err)
	}
	return s, nil
}

func read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	return string(text), err
}

// ParseSecret reads the text of a secret file. Blank lines, and blanks around a line, do not count.
func ParseSecret(text string) (*Secret, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("it is over %d bytes", maxFileBytes)
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("it is not text")
	}
	s := &Secret{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if count := utf8.RuneCountInString(line); count < minCharacters {
			return nil, fmt.Errorf("line %d has %d characters, and a secret needs at least %d", i+1, count, minCharacters)
		}
		s.lines = append(s.lines, line)
	}
	switch count := len(s.lines); {
	case count == 0:
		return nil, fmt.Errorf("it is empty, and a secret needs at least %d characters", minCharacters)
	case count > maxLines:
		return nil, fmt.Errorf("it has %d lines, but takes one, or two while the secret is being changed", count)
	}
	return s, nil
}

// TokenKeys are the HMAC keys of API tokens. The first signs, and any verifies.
func (s *Secret) TokenKeys() [][]byte { return s.keys("token") }

// QuoteKeys are the HMAC keys of quotes' ids. The first signs, and any verifies.
func (s *Secret) QuoteKeys() [][]byte { return s.keys("quote") }

// RegionKeys are the HMAC keys of calls between regions. The first signs, and any verifies.
func (s *Secret) RegionKeys() [][]byte { return s.keys("region") }

// GossipKeys are the AES-256 keys of gossip. The first encrypts, and any decrypts.
func (s *Secret) GossipKeys() [][]byte { return s.keys("gossip") }

// keys derives one key from each line. Changing a purpose's name would split a
// cluster during an upgrade.
func (s *Secret) keys(purpose string) (keys [][]byte) {
	if s == nil {
		return nil
	}
	for _, line := range s.lines {
		key, err := hkdf.Key(sha256.New, []byte(line), nil, "hailring "+purpose, keyBytes)
		if err != nil {
			panic(err) // only for a length that HKDF cannot give
		}
		keys = append(keys, key)
	}
	return keys
}

// Format keeps the secret out of logs and errors, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[secret]") }
