package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
)

const (
	backupType = "application/octet-stream"
	// cutTimeout is for the start of a backup, and restoreTimeout for a whole restore.
	cutTimeout     = 30 * time.Second
	restoreTimeout = 24 * time.Hour
	// backupStall is how long a reader may stall, since the nodes hold snapshots open for it.
	backupStall = time.Minute
)

type restoreInput struct {
	upload
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`
}

func (s *server) addBackupRoutes() {
	const tag = "Cluster"
	addRaw(s, rest.Route{Pattern: "GET /v1/backup", ID: "backUp", Allow: rest.Backends, Tag: tag, Timeout: cutTimeout,
		Class: rest.Always(admission.Control), Summary: "Download a consistent copy of the cluster"}, handler.backUp)
	add(s, rest.Route{Pattern: "POST /v1/restore", ID: "restore", Allow: rest.Operators, Tag: tag, Timeout: restoreTimeout,
		Transfer: true, Summary: "Load a backup into a newly founded cluster; a damaged one changes nothing"}, handler.restore)

	file := map[string]*huma.MediaType{backupType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
	paths := s.OpenAPI().Paths
	paths["/v1/backup"].Get.Responses["200"].Content = file
	paths["/v1/restore"].Post.RequestBody = &huma.RequestBody{Required: true, Description: "A backup.", Content: file}
}

func (h handler) backUp(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
	cut, err := h.Backups.Cut(ctx)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		defer cut.Close()
		r, w := humago.Unwrap(ctx)
		w.Header().Set("Content-Type", backupType)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Disposition", `attachment; filename="hailring.backup"`)
		_ = cut.Write(r.Context(), steadyWriter{w}) // a failure is written at the end of the file
	}}, nil
}

// steadyWriter gives up on a reader that stalls, however long the whole takes.
type steadyWriter struct{ response http.ResponseWriter }

func (w steadyWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.response).SetWriteDeadline(time.Now().Add(backupStall))
	return w.response.Write(p)
}

func (h handler) restore(ctx context.Context, in *restoreInput) (*client.BackupInfo, error) {
	_ = http.NewResponseController(in.response).SetWriteDeadline(time.Now().Add(restoreTimeout))
	file := in.open(ctx, in.request.Body)
	summary, err := h.Backups.Restore(ctx, file, in.Key)
	if err == nil {
		h.People.Spread(ctx) // no node must take a token that the backup has cut
	}
	return &summary.BackupInfo, file.finish(err)
}
