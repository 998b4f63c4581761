// Package peers runs, on loopback, the systems that Hailring is measured beside.
package peers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Etcd is a three-member etcd cluster.
type Etcd struct {
	processes
	URLs   []string
	args   [][]string
	binary string
	http   *http.Client
	grpc   *http.Transport
}

// StartEtcd starts the members, with any further flags, and waits for a leader.
// They end with ctx at the latest.
func StartEtcd(ctx context.Context, binary, dir string, flags ...string) (*Etcd, error) {
	const size = 3
	addresses, err := freeAddresses(2 * size)
	if err != nil {
		return nil, err
	}
	e := &Etcd{
		binary: binary, processes: make(processes, size),
		http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}, grpc: newGRPCTransport(),
	}
	var cluster []string
	for i := range size {
		cluster = append(cluster, fmt.Sprintf("m%d=http://%s", i, addresses[size+i]))
	}
	for i := range size {
		name, clients, peers := fmt.Sprint("m", i), "http://"+addresses[i], "http://"+addresses[size+i]
		e.URLs = append(e.URLs, clients)
		e.args = append(e.args, append([]string{
			"--name", name, "--data-dir", filepath.Join(dir, name), "--initial-cluster", strings.Join(cluster, ","),
			"--listen-client-urls", clients, "--advertise-client-urls", clients,
			"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--log-level", "fatal",
		}, flags...))
		if err = e.Start(ctx, i); err != nil {
			break
		}
	}
	if err == nil {
		_, err = e.Leader(ctx)
	}
	if err != nil {
		e.Stop()
		return nil, fmt.Errorf("start etcd: %w", err)
	}
	return e, nil
}

// Start starts a member that is not running.
func (e *Etcd) Start(ctx context.Context, member int) error {
	e.processes[member] = exec.CommandContext(ctx, e.binary, e.args[member]...)
	return e.processes[member].Start()
}

// Leader waits, for 30 s at most, until all members name one leader, and says which it is.
func (e *Etcd) Leader(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		leader, following := -1, 0
		for member := range e.URLs {
			var status struct {
				Leader string `json:"leader"`
				Header struct {
					MemberID string `json:"member_id"`
				} `json:"header"`
			}
			reply, err := e.post(ctx, member, "/v3/maintenance/status", []byte("{}"))
			if err != nil || json.Unmarshal(reply, &status) != nil || status.Leader == "" {
				continue
			}
			following++
			if status.Leader == status.Header.MemberID {
				leader = member
			}
		}
		if leader >= 0 && following == len(e.URLs) {
			return leader, nil
		}
	}
	return 0, fmt.Errorf("no leader: %w", ctx.Err())
}

// Put writes a key through a member's JSON gateway.
func (e *Etcd) Put(ctx context.Context, member int, key, value string) error {
	body, err := json.Marshal(struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}{[]byte(key), []byte(value)})
	if err == nil {
		_, err = e.post(ctx, member, "/v3/kv/put", body)
	}
	return err
}

func (e *Etcd) post(ctx context.Context, member int, path string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URLs[member]+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := e.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("etcd answered %s: %s", resp.Status, reply)
	}
	return reply, err
}
