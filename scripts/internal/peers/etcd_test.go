package peers

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/hailring/hailring/internal/test/testkit"
)

func TestCompareAndSetCompares(t *testing.T) {
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Skip("etcd is not installed")
	}
	etcd := testkit.Must(StartEtcd(t.Context(), "etcd", t.TempDir()))(t)
	defer etcd.Stop()
	for _, step := range []struct {
		version uint64
		want    error
	}{{1, ErrCompareFailed}, {0, nil}, {0, ErrCompareFailed}, {1, nil}, {3, ErrCompareFailed}} {
		if err := etcd.CompareAndSet(t.Context(), 0, "key", step.version, []byte("value")); !errors.Is(err, step.want) {
			t.Fatalf("at version %d: got %v, want %v", step.version, err, step.want)
		}
	}
	if err := etcd.CompareAndSet(t.Context(), 0, "", 0, nil); err == nil || errors.Is(err, ErrCompareFailed) {
		t.Errorf("an empty key gave %v, not etcd's refusal", err)
	}
}
