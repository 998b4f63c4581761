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
	"syscall"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/demo"
	"github.com/hailring/hailring/internal/localcluster"
)

var (
	pidLine  = regexp.MustCompile(`pid (\d+)$`)
	curlLine = regexp.MustCompile(`curl (\S+) .* -d '(.*)'$`)
)

func TestDemoServesItsCurlLineAndLeavesNothing(t *testing.T) {
	binary, err := localcluster.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer stop()
	story, out := io.Pipe()
	go func() { out.CloseWithError(demo.Run(ctx, demo.Config{Binary: binary, Out: out})) }()

	var pids []int
	var hailed, served bool
	lines := bufio.NewScanner(story)
	for lines.Scan() {
		line := lines.Text()
		if match := pidLine.FindStringSubmatch(line); match != nil {
			pid, _ := strconv.Atoi(match[1])
			pids = append(pids, pid)
		}
		if match := curlLine.FindStringSubmatch(line); match != nil && !hailed {
			hailed = true
			hail(t, match[1], match[2])
		}
		if strings.Contains(line, "on its way to your rider") {
			served = true
			stop()
		}
	}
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
