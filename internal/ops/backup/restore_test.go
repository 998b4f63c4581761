package backup

import (
	"bytes"
	"errors"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

func TestAnOlderClusterRefusesANewerBackup(t *testing.T) {
	var file bytes.Buffer
	w := newFrameWriter(&file, dispatch.Version2)
	for _, f := range sampleFrames() {
		_ = w.write(f)
	}
	_ = w.finish()
	set := partition.NewSet(2)
	set.FollowVersion(func() dispatch.Version { return dispatch.Version1 })
	s := &Service{config: Config{Machines: NewMachines(set), Scratch: t.TempDir()}, restores: make(chan struct{}, 1)}

	_, err := s.Restore(t.Context(), &file, "")
	if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Code != "upgrade_pending" {
		t.Errorf("got %v", err)
	}
}
