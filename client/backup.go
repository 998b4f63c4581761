package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// backupStall is how long a node may send nothing of a backup.
const backupStall = time.Minute

// A transfer begins with a short request for one of these paths: one for staff, and one for anybody.
const staffProbe, publicProbe = "/v1/settings", "/healthz"

// BackupInfo describes a backup.
type BackupInfo struct {
	ClusterID  string    `json:"cluster_id" doc:"The cluster that it was taken from."`
	TakenAt    time.Time `json:"taken_at" doc:"It holds every write acknowledged before this time."`
	Partitions int       `json:"partitions"`
	Records    int64     `json:"records"`
	Bytes      int64     `json:"bytes"`
}

// Backup streams a consistent copy of the cluster, which the caller must close.
// A backup that could not be finished may end without an error, so check the
// file with hailring verify before relying on it.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, staffProbe, "/v1/backup")
}

func (c *Client) download(ctx context.Context, probe, path string) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	stall := time.AfterFunc(backupStall, func() { cancel(fmt.Errorf("the node sent nothing for %v", backupStall)) })
	defer stall.Stop()
	body, err := c.stream(ctx, probe, func(base string) (*http.Request, error) {
		stall.Reset(backupStall)
		return http.NewRequestWithContext(ctx, http.MethodGet, base+path, nil)
	})
	if err != nil {
		cancel(nil)
		return nil, err
	}
	return &download{body: body, stall: stall, cancel: cancel}, nil
}

type download struct {
	body   io.ReadCloser
	stall  *time.Timer
	cancel context.CancelCauseFunc
}

func (d *download) Read(p []byte) (int, error) {
	d.stall.Reset(backupStall)
	defer d.stall.Stop()
	return d.body.Read(p)
}

func (d *download) Close() error {
	defer d.cancel(nil)
	return d.body.Close()
}

// Restore loads a backup of the given size into a newly founded cluster. Only ctx
// bounds how long that takes. A damaged backup changes nothing.
func (c *Client) Restore(ctx context.Context, backup io.ReaderAt, size int64) (BackupInfo, error) {
	return sendFile[BackupInfo](ctx, c, request{method: http.MethodPost, path: "/v1/restore"}, backup, size)
}

// sendFile streams a file as the body of a write that takes effect once.
func sendFile[Reply any](ctx context.Context, c *Client, req request, file io.ReaderAt, size int64) (reply Reply, err error) {
	key := rand.Text()
	body, err := c.stream(ctx, staffProbe, func(base string) (*http.Request, error) {
		r, err := http.NewRequestWithContext(ctx, req.method, base+req.path, io.NewSectionReader(file, 0, size))
		if err == nil {
			r.ContentLength, r.URL.RawQuery = size, req.query.Encode()
			r.Header.Set("Idempotency-Key", key)
			r.Header.Set("Content-Type", "application/octet-stream")
		}
		return r, err
	})
	if err != nil {
		return reply, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return reply, fmt.Errorf("%s %s: the reply is not Hailring's JSON: %w", req.method, req.path, err)
	}
	return reply, nil
}

// stream makes a request that may take any time, of each node at most once, and gives the reply's body.
func (c *Client) stream(ctx context.Context, probe string, build func(base string) (*http.Request, error)) (body io.ReadCloser, err error) {
	var refusal error // says more than a node that is down
	tried := make([]bool, len(c.nodes.nodes))
	for range tried {
		i := c.nodes.pick(tried, -1)
		tried[i] = true
		if body, err = c.streamFrom(ctx, &c.nodes.nodes[i], probe, build); !worthRetrying(err) || c.config.SingleAttempt || ctx.Err() != nil {
			return body, err
		}
		if _, answered := errors.AsType[*Problem](err); answered || refusal == nil {
			refusal = err
		}
	}
	return nil, refusal
}

func (c *Client) streamFrom(ctx context.Context, n *node, probe string, build func(base string) (*http.Request, error)) (io.ReadCloser, error) {
	// A short request first detects a frozen node, and a token that would be
	// refused in the middle of an upload.
	if err := c.attempt(ctx, n, 0, func(ctx context.Context, n *node) error {
		_, err := c.exchange(ctx, n.url, request{method: http.MethodGet, path: probe})
		return err
	}); err != nil {
		return nil, err
	}
	r, err := build(n.url)
	if err != nil {
		return nil, err
	}
	if c.config.Token != "" {
		r.Header.Set("Authorization", "Bearer "+c.config.Token)
	}
	response, err := c.config.HTTPClient.Do(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)) // the status says enough without it
	return nil, problemFrom(response, data)
}
