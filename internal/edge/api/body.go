package api

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/client"
)

// Bodies are held to their schemas here and not by huma, which cannot say what an
// unknown field is near to, and takes one spelling of a time.

const bodyTimeout = 5 * time.Second

// noFields is the schema of a route that takes no body.
var noFields = &huma.Schema{Type: huma.TypeObject}

// checkBody leaves the body for huma to read again. An empty one is huma's to judge.
func (s *server) checkBody(op *huma.Operation, w http.ResponseWriter, r *http.Request) *problem {
	schema := noFields
	if op.RequestBody != nil {
		schema = jsonSchema(op.RequestBody.Content)
	}
	if schema == nil || r.ContentLength == 0 {
		return nil // with no schema it is a file, which its handler streams
	}
	data, refusal := readBody(w, r, op.MaxBodyBytes)
	if refusal != nil || len(data) == 0 {
		return refusal
	}
	r.Body = io.NopCloser(bytes.NewReader(data))

	var tree any
	if err := decodeJSON(data, &tree); err != nil {
		return newProblem(http.StatusBadRequest, "malformed_request", sentence("", err.Error()))
	}
	walk := bodyWalk{schemas: s.huma.OpenAPI().Components.Schemas}
	get := s.huma.OpenAPI().Paths[op.Path].Get
	if fields, ok := tree.(map[string]any); ok && get != nil && (op.Method == http.MethodPut || op.Method == http.MethodPatch) {
		walk.dropReadOnly(fields, schema, jsonSchema(get.Responses["200"].Content))
	}
	if walk.visit("", tree, schema); walk.complaints != nil {
		return invalidAll(walk.complaints)
	}
	var result huma.ValidateResult
	huma.Validate(walk.schemas, schema, huma.NewPathBuffer([]byte("body"), len("body")), huma.ModeWriteToServer, tree, &result)
	return invalidAll(complaintsOf(result.Errors))
}

func jsonSchema(content map[string]*huma.MediaType) *huma.Schema {
	if media := content[jsonType]; media != nil {
		return media.Schema
	}
	return nil
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, *problem) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(bodyTimeout))
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return nil, bodyTooLarge(limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, newProblem(http.StatusRequestTimeout, "slow_request", "the body took over "+bodyTimeout.String()+" to arrive")
	case err != nil:
		return nil, newProblem(http.StatusBadRequest, "malformed_request", "the body broke off")
	}
	// Left in place, the deadline would cancel a request that takes longer.
	_ = connection.SetReadDeadline(time.Time{})
	return data, nil
}

// bodyWalk finds a body's unknown fields and bad times.
type bodyWalk struct {
	schemas    huma.Registry
	complaints []string
}

// resolve follows a reference, and allowNullObjects's choice of one or null.
func (b *bodyWalk) resolve(schema *huma.Schema) (_ *huma.Schema, goType reflect.Type) {
	if len(schema.AnyOf) > 0 {
		schema = schema.AnyOf[0]
	}
	if schema.Ref == "" {
		return schema, nil
	}
	return b.schemas.SchemaFromRef(schema.Ref), b.schemas.TypeFromRef(schema.Ref)
}

// dropReadOnly removes the fields that only a GET has, so that its reply can be sent back.
func (b *bodyWalk) dropReadOnly(fields map[string]any, written, read *huma.Schema) {
	if read == nil {
		return
	}
	written, _ = b.resolve(written)
	read, _ = b.resolve(read)
	maps.DeleteFunc(fields, func(name string, _ any) bool { return written.Properties[name] == nil && read.Properties[name] != nil })
}

// visit returns the value with its times in RFC 3339. Wrong types are left to huma.Validate.
func (b *bodyWalk) visit(path string, value any, schema *huma.Schema) any {
	if schema == nil || len(b.complaints) == maxComplaints {
		return value
	}
	schema, goType := b.resolve(schema)
	switch value := value.(type) {
	case string:
		if schema.Format == "date-time" {
			t, err := parseTime(value)
			if err != nil {
				b.complaints = append(b.complaints, sentence(path, err.Error()))
			}
			return t.Format(time.RFC3339Nano)
		}
	case []any:
		for i, item := range value {
			value[i] = b.visit(path+"["+strconv.Itoa(i)+"]", item, schema.Items)
		}
	case map[string]any:
		if schema.Type == huma.TypeObject {
			// A fix comes as its device made it, with a battery level and the like.
			b.visitFields(path, value, schema, goType == reflect.TypeFor[client.QuoteFix]())
		}
	}
	return value
}

func (b *bodyWalk) visitFields(path string, fields map[string]any, schema *huma.Schema, takesExtras bool) {
	if path != "" {
		path += "."
	}
	_, isMap := schema.AdditionalProperties.(*huma.Schema)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if property := schema.Properties[name]; property != nil {
			fields[name] = b.visit(path+name, fields[name], property)
		} else if !takesExtras && !isMap && len(b.complaints) < maxComplaints {
			b.complaints = append(b.complaints, unknownName("field", path, name, slices.Sorted(maps.Keys(schema.Properties))))
		}
	}
}
