package api

import (
	"net/http"
	"net/http/pprof"
	"runtime"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/edge/api/rest"
)

// The runtime records one in mutexFraction contended locks, and a wait for each blockRate spent waiting.
const (
	mutexFraction = 10
	blockRate     = time.Millisecond
)

// contention counts the requests for a mutex or block profile. Sampling costs CPU, so it runs only during one.
var contention struct {
	sync.Mutex
	requests int
}

func sampleContention(change int) {
	contention.Lock()
	defer contention.Unlock()
	contention.requests += change
	on := min(contention.requests, 1)
	runtime.SetMutexProfileFraction(on * mutexFraction)
	runtime.SetBlockProfileRate(on * int(blockRate))
}

// serveProfile is pprof's index, and the profiles that it lists.
func serveProfile(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == rest.PprofPath+"mutex" || r.URL.Path == rest.PprofPath+"block" {
		sampleContention(1)
		defer sampleContention(-1)
	}
	pprof.Index(w, r)
}
