package api

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

const (
	geoJSONType = "application/geo+json"
	// transferTimeout bounds a whole upload or download, and stallTimeout a pause in an upload.
	transferTimeout = 10 * time.Minute
	stallTimeout    = 20 * time.Second
)

var errFileTooLarge = newProblem(http.StatusRequestEntityTooLarge, "too_large",
	fmt.Sprintf("the file is over the limit of %d MiB", fencefile.MaxBytes>>20))

// LayerPath is exported because huma reads only exported embedded structs.
type LayerPath struct {
	Layer string `path:"layer" doc:"cities, airports, or any other name for a layer of zones."`
}

type deleteFencesInput struct {
	LayerPath
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`
}

// putFencesInput has no Body, so that huma leaves the file to be streamed.
type putFencesInput struct {
	LayerPath
	IDProperty   string `query:"id_property" doc:"The property that holds a fence's id. Else it is the feature's id, or its position from 0."`
	NameProperty string `query:"name_property" doc:"The property that holds a fence's name."`
	Key          string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`

	request  *http.Request
	response http.ResponseWriter
}

func (in *putFencesInput) Resolve(ctx huma.Context) []error {
	in.request, in.response = humago.Unwrap(ctx)
	return nil
}

func (s *server) addFenceRoutes() {
	const path, tag = "/v1/fences/{layer}", "Places"
	addMember(s, route{pattern: "GET /v1/fences", id: "listLayers", allow: staff, tag: tag,
		summary: "List the layers of fences"}, member.listLayers)
	addMember(s, route{pattern: "PUT " + path, id: "putFences", allow: operators, tag: tag, timeout: transferTimeout,
		summary: "Replace a layer on every node; a bad file changes nothing"}, member.putFences)
	addMember(s, route{pattern: "GET " + path, id: "getFences", allow: staff, tag: tag,
		summary: "Read a layer as GeoJSON"}, member.getFences)
	addMember(s, route{pattern: "DELETE " + path, id: "deleteFences", allow: operators, tag: tag, status: http.StatusNoContent,
		summary: "Remove a layer"}, member.deleteFences)

	item := s.huma.OpenAPI().Paths[path]
	item.Put.RequestBody = &huma.RequestBody{
		Required:    true,
		Description: fmt.Sprintf("GeoJSON of up to %d MiB and %d fences, plain or gzipped.", fencefile.MaxBytes>>20, fencefile.MaxFences),
		Content: map[string]*huma.MediaType{
			geoJSONType:        {Schema: &huma.Schema{Type: huma.TypeObject}},
			"application/gzip": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
		},
	}
	item.Get.Responses["200"].Content = map[string]*huma.MediaType{geoJSONType: {Schema: &huma.Schema{
		Description: "A FeatureCollection that also has the layer's name, version and count.",
		AllOf:       []*huma.Schema{jsonContent[client.Layer](s)[jsonType].Schema},
	}}}
}

func (m member) listLayers(ctx context.Context, _ *struct{}) (*reply[client.LayerList], error) {
	if err := m.Layers.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	var list client.LayerList
	for _, layer := range m.Layers.List() {
		list.Layers = append(list.Layers, showLayer(layer))
	}
	return &reply[client.LayerList]{list}, nil
}

func showLayer(layer fences.Indexed) client.Layer {
	return client.Layer{Name: layer.Name, Version: layer.Version, Count: layer.Count}
}

func (m member) putFences(ctx context.Context, in *putFencesInput) (*reply[client.Layer], error) {
	if in.request.ContentLength > fencefile.MaxBytes {
		return nil, errFileTooLarge
	}
	file := &uploadBody{
		ctx:        ctx,
		body:       http.MaxBytesReader(in.response, in.request.Body, fencefile.MaxBytes),
		connection: http.NewResponseController(in.response),
	}
	stored, err := m.Layers.Put(ctx, fences.Upload{
		Name: in.Layer, Key: in.Key, File: file,
		Options: fencefile.Options{IDProperty: in.IDProperty, NameProperty: in.NameProperty},
	})
	switch {
	case err == nil:
		return &reply[client.Layer]{client.Layer{Name: in.Layer, Version: stored.Version, Count: stored.Count, Skipped: stored.Skipped}}, nil
	case file.failure != nil:
		return nil, file.failure
	}
	// A client that is still sending would see a broken connection instead of the cause.
	_, _ = io.Copy(io.Discard, file)
	return nil, err
}

// uploadBody gives up on a sender that stalls, and tells a failed transfer from a bad file.
type uploadBody struct {
	ctx        context.Context
	body       io.Reader
	connection *http.ResponseController
	failure    *problem
}

func (u *uploadBody) Read(p []byte) (int, error) {
	if u.failure != nil {
		return 0, u.failure
	}
	_ = u.connection.SetReadDeadline(time.Now().Add(stallTimeout))
	n, err := u.body.Read(p)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		u.failure = errFileTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		u.failure = newProblem(http.StatusRequestTimeout, "slow_request", fmt.Sprintf("no part of the file arrived for %v", stallTimeout))
	case err != nil && !errors.Is(err, io.EOF):
		u.failure = newProblem(http.StatusBadRequest, "malformed_request", "the file broke off: "+err.Error())
	case u.ctx.Err() != nil:
		u.failure = errTimeout
	default:
		// Left in place, the deadline would cancel the request while the layer spreads.
		_ = u.connection.SetReadDeadline(time.Time{})
		return n, err
	}
	return n, u.failure
}

func (m member) getFences(ctx context.Context, in *LayerPath) (*huma.StreamResponse, error) {
	if err := m.Layers.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	layer, err := m.Layers.Get(in.Layer)
	if err != nil {
		return nil, err
	}
	var head bytes.Buffer
	if err := encodeJSON(&head, showLayer(layer)); err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		_, w := humago.Unwrap(ctx)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
		w.Header().Set("Content-Type", geoJSONType)
		// One object: the layer's members, and then the collection's.
		out := bufio.NewWriter(w)
		fmt.Fprintf(out, "%s,", bytes.TrimSuffix(head.Bytes(), []byte("}\n")))
		if fencefile.Write(&afterBrace{Writer: out}, layer.Index.Fences()) == nil {
			_ = out.Flush() // a client that has gone is no fault of the node's
		}
	}}, nil
}

// afterBrace writes a JSON object without its opening brace.
type afterBrace struct {
	io.Writer
	opened bool
}

func (w *afterBrace) Write(p []byte) (int, error) {
	rest := p
	if !w.opened {
		_, rest, w.opened = bytes.Cut(p, []byte("{"))
	}
	n, err := w.Writer.Write(rest)
	return len(p) - len(rest) + n, err
}

func (m member) deleteFences(ctx context.Context, in *deleteFencesInput) (*struct{}, error) {
	return nil, m.Layers.Delete(ctx, in.Layer, in.Key)
}
