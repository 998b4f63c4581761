package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/internal/tool/localcluster"
)

const longestProfile = 30 * time.Second

var heapAlloc = regexp.MustCompile(`(?m)^# HeapAlloc = (\d+)$`)

// startProfiles starts profiling every node, if -profile asks for it. A node that
// is killed meanwhile gives none.
func (h *hailring) startProfiles(ctx context.Context, duration time.Duration) (await func() error) {
	seconds := max(int(min(duration, longestProfile).Seconds()), 1)
	names := map[string]string{"cpu": "profile", "allocs": "allocs"} // in pprof, by kind
	if h.contention {
		names = map[string]string{"mutex": "mutex", "block": "block"}
	}
	var group errgroup.Group
	for _, node := range h.running() {
		for kind, name := range names {
			group.Go(func() error {
				if err := h.save(ctx, node, kind, fmt.Sprint(name, "?seconds=", seconds)); node.Running() {
					return err
				}
				return nil
			})
		}
	}
	return group.Wait
}

// LiveBytes is the heap that survives a collection, over all running nodes.
func (h *hailring) LiveBytes(ctx context.Context) (total float64, err error) {
	for _, node := range h.running() {
		// It takes two collections to empty a sync.Pool.
		if _, err := h.pprof(ctx, node, "heap?gc=1"); err != nil {
			return 0, err
		}
		text, err := h.pprof(ctx, node, "heap?gc=1&debug=1")
		if err != nil {
			return 0, err
		}
		match := heapAlloc.FindSubmatch(text)
		if match == nil {
			return 0, fmt.Errorf("the heap profile of %s has no HeapAlloc", node.HTTP)
		}
		bytes, _ := strconv.ParseFloat(string(match[1]), 64) // all digits
		total += bytes
		if err := h.save(ctx, node, "heap", "heap"); err != nil {
			return 0, err
		}
	}
	return total, nil
}

func (h *hailring) save(ctx context.Context, node *localcluster.Node, kind, query string) error {
	if h.profileDir == "" {
		return nil
	}
	profile, err := h.pprof(ctx, node, query)
	if err == nil {
		err = os.MkdirAll(h.profileDir, 0o755)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(h.profileDir, fmt.Sprintf("%s-%s-%s.prof", h.name, kind, filepath.Base(node.DataDir))), profile, 0o644)
}

func (h *hailring) pprof(ctx context.Context, node *localcluster.Node, query string) ([]byte, error) {
	return h.get(ctx, node, "/debug/pprof/"+query)
}

func (h *hailring) get(ctx context.Context, node *localcluster.Node, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*longestProfile)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, node.URL()+path, nil)
	if err != nil {
		return nil, err
	}
	if h.load.Token != "" {
		req.Header.Set("Authorization", "Bearer "+h.load.Token)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %.200q", req.URL, resp.Status, body)
	}
	return body, err
}
