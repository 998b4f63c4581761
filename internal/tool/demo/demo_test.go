package demo_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/tool/demo"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

var (
	nodeLine = regexp.MustCompile(`(\S+)  pid (\d+)$`)
	curlLine = regexp.MustCompile(`curl (\S+) .* -d '(.*)'$`)
)

func TestDemoServesItsCurlLineAndConsoleAndLeavesNothing(t *testing.T) {
	binary := testkit.Must(localcluster.Build(t.Context(), t.TempDir()))(t)
	temp, systemTemp := t.TempDir(), os.TempDir()
	t.Setenv("TMPDIR", temp)
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer stop()
	story, out := io.Pipe()
	go func() { out.CloseWithError(demo.Run(ctx, demo.Config{Binary: binary, Out: out})) }()

	var pids []int
	var nodes []string
	lines := bufio.NewScanner(story)
	for lines.Scan() && !curlLine.MatchString(lines.Text()) {
		if match := nodeLine.FindStringSubmatch(lines.Text()); match != nil {
			pid, _ := strconv.Atoi(match[2])
			nodes, pids = append(nodes, strings.TrimPrefix(match[1], "http://")), append(pids, pid)
		}
	}
	curl := curlLine.FindStringSubmatch(lines.Text())
	if curl == nil {
		t.Fatalf("the demo gave no curl line: %v", lines.Err())
	}
	hail(t, curl[1], curl[2])
	served := false
	for !served && lines.Scan() {
		served = strings.Contains(lines.Text(), "on its way to your rider")
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines.Scan() {
			continue // the city stands still while nobody reads its story
		}
	})
	url := strings.TrimSuffix(curl[1], "/v1/trips")
	t.Run("guards", func(t *testing.T) { testSwitchesAreGuarded(t, url, "http://"+nodes[0]) })
	t.Run("console", func(t *testing.T) {
		t.Setenv("TMPDIR", systemTemp) // the browser's files are not the demo's
		testConsole(t, url, nodes, pids)
	})
	stop()
	reading.Wait()
	if lines.Err() != nil || !served || len(pids) != 3 {
		t.Errorf("error %v, served %v, pids %v", lines.Err(), served, pids)
	}
	for _, pid := range pids {
		if process, err := os.FindProcess(pid); err == nil && process.Signal(syscall.Signal(0)) == nil {
			t.Errorf("process %d is still there", pid)
		}
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func hail(t *testing.T, url, body string) {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", "ride-1")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Error(err)
		return
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		t.Errorf("the curl line got %s", response.Status)
	}
}
