package auth

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const line = "0123456789abcdef0123456789abcdef"

func load(t *testing.T, content string) (*Secret, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadSecret(path)
}

// The keys are those of `openssl kdf -keylen 32 -kdfopt digest:SHA256 -kdfopt
// key:LINE -kdfopt info:"hailring PURPOSE" HKDF`. Were they to change, old and
// new nodes could not talk.
func TestKeysNeverChange(t *testing.T) {
	s := &Secret{lines: []string{line}}
	for want, got := range map[string][][]byte{
		"ecaf1c34e47540cf3c25386ff929578e18bfe01204728dbed06f45d8489e670a": s.TokenKeys(),
		"531ce29023bb6fc2721acfde33f781896829c78abeb774ef6458e981f6a59fd5": s.GossipKeys(),
		"10ea3621337257b819f60266d6e4d6d6c27d346236277f9808d3a2a6687789ab": s.keys("rpc"),
	} {
		if len(got) != 1 || hex.EncodeToString(got[0]) != want {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(line+"\r\n", ""), "\x00") + "\x00"
	for _, content := range []string{line, line + "\n", line + "\r\n", "\n  " + line + " \t\n\n", "\xef\xbb\xbf" + line, utf16} {
		if got, err := load(t, content); err != nil || !reflect.DeepEqual(got.lines, []string{line}) {
			t.Errorf("%q is not the same secret: %v", content, err)
		}
	}
}

func TestBadFilesAreRefusedWithoutBeingQuoted(t *testing.T) {
	for content, want := range map[string]string{
		" \n":                         "it is empty",
		line[:31]:                     "line 1 has 31 characters",
		strings.Repeat("é", 16):       "line 1 has 16 characters",
		line + "\n\n" + line[:20]:     "line 3 has 20 characters",
		strings.Repeat(line+"\n", 3):  "it has 3 lines",
		strings.Repeat(line, 1000):    "over 4096 bytes",
		line + "\x80\x81\x82\x83\x84": "not text",
	} {
		_, err := load(t, content)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), line[:16]) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFirstLineSigns(t *testing.T) {
	both, err := ParseSecret(line + "\n" + GenerateSecret())
	if err != nil {
		t.Fatal(err)
	}
	keys, first := both.TokenKeys(), (&Secret{lines: []string{line}}).TokenKeys()[0]
	if len(keys) != 2 || !bytes.Equal(keys[0], first) || bytes.Equal(keys[1], first) {
		t.Errorf("got %x, want %x first", keys, first)
	}
}

func TestPrintingShowsNothing(t *testing.T) {
	s := &Secret{lines: []string{line}}
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v %s %q", s, *s, s, s, struct{ S *Secret }{s})
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "secret", s)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "secret", s)
	if strings.Contains(out.String(), line) {
		t.Error(out.String())
	}
}
