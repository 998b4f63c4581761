package progress_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hailring/hailring/internal/tool/progress"
)

func TestALogGetsALineEveryTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		meter := progress.New(&log, 25, "requests")
		for done := range 25 {
			meter.Show(done, "fine")
			time.Sleep(time.Second)
		}
		if meter.Clear(); log.String() != "10 of 25 requests; fine\n20 of 25 requests; fine\n" {
			t.Errorf("got %q", log.String())
		}
	})
}
