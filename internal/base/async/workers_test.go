package async

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestJobsNeverWaitForEachOtherAndIdleWorkersEnd(t *testing.T) {
	before, workers := runtime.NumGoroutine(), NewWorkers()
	for range 3 {
		const jobs = 100
		var begun, ended sync.WaitGroup
		begun.Add(jobs)
		for range jobs {
			workers.Go(&ended, func() {
				begun.Done()
				begun.Wait()
			})
		}
		ended.Wait()
	}
	for giveUp := time.Now().Add(time.Minute); runtime.NumGoroutine() > before; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("%d workers are left", runtime.NumGoroutine()-before)
		}
	}
}
