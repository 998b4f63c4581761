package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestLocalRecordSurvivesPowerLoss(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := testkit.Must(Open(Config{Dir: "/data", FS: disk}))(t)
	defer s.Close()
	if err := SaveLocal(s, "boot", 7); err != nil {
		t.Fatal(err)
	}

	after := testkit.Must(Open(Config{Dir: "/data", FS: disk.CrashClone(vfs.CrashCloneCfg{})}))(t)
	defer after.Close()
	if boot, err := LoadLocal[int](after, "boot"); err != nil || boot == nil || *boot != 7 {
		t.Fatalf("got %v, %v", boot, err)
	}
	if absent, err := LoadLocal[int](after, "other"); err != nil || absent != nil {
		t.Fatalf("an absent record gave %v, %v", absent, err)
	}
}

func TestOtherFormatsAreRefusedUntouched(t *testing.T) {
	for content, want := range map[string]string{
		"hailring data format 2\n": "it has format 2 and this build reads up to format 1",
		"something else":           "is not Hailring's",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, formatFile), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", content, err)
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Errorf("%q: the directory now holds %v", content, entries)
		}
	}
}
