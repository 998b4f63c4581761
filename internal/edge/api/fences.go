package api

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

const geoJSONType = "application/geo+json"

// LayerPath is exported because huma reads only exported embedded structs.
type LayerPath struct {
	Layer string `path:"layer" doc:"cities, airports, or any other name for a layer of zones."`
}

type deleteFencesInput struct {
	LayerPath
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`
}

type putFencesInput struct {
	upload
	LayerPath
	IDProperty   string `query:"id_property" doc:"The property that holds a fence's id. Else it is the feature's id, or its position from 0."`
	NameProperty string `query:"name_property" doc:"The property that holds a fence's name."`
	Key          string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`
}

func (s *server) addFenceRoutes() {
	const path, tag = "/v1/fences/{layer}", "Places"
	add(s, rest.Route{Pattern: "GET /v1/fences", ID: "listLayers", Allow: rest.Desk, Tag: tag,
		Summary: "List the layers of fences"}, handler.listLayers)
	add(s, rest.Route{Pattern: "PUT " + path, ID: "putFences", Allow: rest.Operators, Tag: tag, Timeout: rest.TransferTimeout,
		Transfer: true, Summary: "Replace a layer on every node; a bad file changes nothing"}, handler.putFences)
	addRaw(s, rest.Route{Pattern: "GET " + path, ID: "getFences", Allow: rest.Desk, Tag: tag,
		Transfer: true, Summary: "Read a layer as GeoJSON"}, handler.getFences)
	addRaw(s, rest.Route{Pattern: "DELETE " + path, ID: "deleteFences", Allow: rest.Operators, Tag: tag, Status: http.StatusNoContent,
		Summary: "Remove a layer"}, handler.deleteFences)

	item := s.OpenAPI().Paths[path]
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
		AllOf:       []*huma.Schema{rest.JSONContent[client.Layer](s.Server)[rest.JSONType].Schema},
	}}}
}

func (h handler) listLayers(ctx context.Context, _ *struct{}) (*client.LayerList, error) {
	if err := h.Fences.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	var list client.LayerList
	for _, layer := range h.Fences.List() {
		list.Layers = append(list.Layers, showLayer(layer))
	}
	return &list, nil
}

func showLayer(layer fences.Indexed) client.Layer {
	return client.Layer{Name: layer.Name, Version: layer.Version, Count: layer.Count}
}

func (h handler) putFences(ctx context.Context, in *putFencesInput) (*client.Layer, error) {
	file, err := in.openUpTo(ctx, fencefile.MaxBytes)
	if err != nil {
		return nil, err
	}
	options := fencefile.Options{IDProperty: in.IDProperty, NameProperty: in.NameProperty}
	stored, err := h.Fences.Put(ctx, fences.Upload{Name: in.Layer, Key: in.Key, File: file, Options: options})
	return &client.Layer{Name: in.Layer, Version: stored.Version, Count: stored.Count, Skipped: stored.Skipped}, file.finish(err)
}

func (h handler) getFences(ctx context.Context, in *LayerPath) (*huma.StreamResponse, error) {
	if err := h.Fences.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	layer, err := h.Fences.Get(in.Layer)
	if err != nil {
		return nil, err
	}
	var head bytes.Buffer
	if err := rest.EncodeJSON(&head, showLayer(layer)); err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		_, w := humago.Unwrap(ctx)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(rest.TransferTimeout))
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

func (h handler) deleteFences(ctx context.Context, in *deleteFencesInput) (*struct{}, error) {
	return nil, h.Fences.Delete(ctx, in.Layer, in.Key)
}
