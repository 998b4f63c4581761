package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/client"
)

const (
	backupType = "application/octet-stream"
	// cutTimeout is for the start of a backup, and restoreTimeout for a whole restore.
	cutTimeout     = 30 * time.Second
	restoreTimeout = 24 * time.Hour
	// backupStall is how long a reader may take nothing, while the nodes keep its views.
	backupStall = time.Minute
)

// restoreInput has no Body, so that huma leaves the file to be streamed.
type restoreInput struct {
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`

	request  *http.Request
	response http.ResponseWriter
}

func (in *restoreInput) Resolve(ctx huma.Context) []error {
	in.request, in.response = humago.Unwrap(ctx)
	return nil
}

func (s *server) addBackupRoutes() {
	const tag = "Cluster"
	addMember(s, route{pattern: "GET /v1/backup", id: "backUp", allow: staff, tag: tag, timeout: cutTimeout,
		summary: "Download a consistent copy of the cluster"}, member.backUp)
	addMember(s, route{pattern: "POST /v1/restore", id: "restore", allow: operators, tag: tag, timeout: restoreTimeout,
		summary: "Load a backup into a newly founded cluster; a damaged one changes nothing"}, member.restore)

	file := map[string]*huma.MediaType{backupType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
	paths := s.huma.OpenAPI().Paths
	paths["/v1/backup"].Get.Responses["200"].Content = file
	paths["/v1/restore"].Post.RequestBody = &huma.RequestBody{Required: true, Description: "A backup.", Content: file}
}

func (m member) backUp(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
	cut, err := m.Backups.Cut(ctx)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		defer cut.Close()
		r, w := humago.Unwrap(ctx)
		w.Header().Set("Content-Type", backupType)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Disposition", `attachment; filename="hailring.backup"`)
		_ = cut.Write(r.Context(), steadyWriter{w}) // the file itself ends in the cause
	}}, nil
}

// steadyWriter gives up on a reader that stalls, however long the whole takes.
type steadyWriter struct{ response http.ResponseWriter }

func (w steadyWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.response).SetWriteDeadline(time.Now().Add(backupStall))
	return w.response.Write(p)
}

func (m member) restore(ctx context.Context, in *restoreInput) (*reply[client.BackupInfo], error) {
	connection := http.NewResponseController(in.response)
	_ = connection.SetWriteDeadline(time.Now().Add(restoreTimeout))
	file := &uploadBody{ctx: ctx, body: in.request.Body, connection: connection}
	summary, err := m.Backups.Restore(ctx, file, in.Key)
	switch {
	case err == nil:
		return &reply[client.BackupInfo]{summary.BackupInfo}, nil
	case file.failure != nil:
		return nil, file.failure
	}
	// A client that is still sending would see a broken connection instead of the cause.
	_, _ = io.Copy(io.Discard, file)
	return nil, err
}
