package rest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
)

// checkInput lets only a query and a body that the operation describes go on to huma.
func (s *Server) checkInput(matched Route) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		if refusal := checkQuery(ctx.Operation(), r.URL.RawQuery); refusal != nil {
			refuseUnread(w, r, refusal)
			return
		}
		if !matched.RawBody {
			if refusal := s.checkBody(ctx.Operation(), w, r); refusal != nil {
				Refuse(w, refusal)
				return
			}
		}
		next(ctx)
	}
}

// A name that a route does not know is refused, because the request without it is
// another request: a misspelt pickup_at would send a car now.

// maxNameRunes bounds what is quoted and compared of an unknown name.
const maxNameRunes = 64

// unknownName words the refusal of a name, which follows prefix in its body.
func unknownName(kind, prefix, name string, known []string) string {
	name = fmt.Sprintf("%.*s", maxNameRunes, name)
	if len(known) == 0 {
		return fmt.Sprintf("unknown %s %q: this route takes none", kind, prefix+name)
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(name, a) - distance(name, b) })
	return fmt.Sprintf("unknown %s %q: the nearest known is %q", kind, prefix+name, prefix+nearest)
}

// distance counts edits, apart from those between camelCase and snake_case.
func distance(a, b string) int {
	fold := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	return levenshtein.ComputeDistance(fold(a), fold(b))
}

// checkQuery splits the query as huma does. url.ParseQuery would drop a pair with a semicolon.
func checkQuery(op *huma.Operation, rawQuery string) *problem.Problem {
	if rawQuery == "" {
		return nil
	}
	var known, complaints []string
	for _, parameter := range op.Parameters {
		if parameter.In == "query" {
			known = append(known, parameter.Name)
		}
	}
	for pair := range strings.SplitSeq(rawQuery, "&") {
		escaped, _, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(escaped) // checkURL has refused a bad escape
		if pair != "" && !slices.Contains(known, name) && len(complaints) < maxComplaints {
			complaints = append(complaints, unknownName("query parameter", "", name, known))
		}
	}
	return invalidAll(complaints)
}

// invalidAll refuses a request for whole sentences, or gives nil if there are none.
func invalidAll(complaints []string) *problem.Problem {
	if len(complaints) == 0 {
		return nil
	}
	return problem.New(http.StatusUnprocessableEntity, "invalid_field", strings.Join(complaints, "; "))
}

// Bodies are validated here and not by huma, which cannot suggest the field
// that an unknown one was meant to be, and takes only one spelling of a time.

const bodyTimeout = 5 * time.Second

// noFields is the schema of a route that takes no body.
var noFields = &huma.Schema{Type: huma.TypeObject}

// checkBody leaves the body for huma to read again. An empty one is huma's to judge.
func (s *Server) checkBody(op *huma.Operation, w http.ResponseWriter, r *http.Request) *problem.Problem {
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
	if err := input.DecodeJSON(data, &tree); err != nil {
		return problem.Malformed(problem.Sentence("", err.Error()))
	}
	walk := bodyWalk{schemas: s.OpenAPI().Components.Schemas}
	get := s.OpenAPI().Paths[op.Path].Get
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
	if media := content[JSONType]; media != nil {
		return media.Schema
	}
	return nil
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, *problem.Problem) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(bodyTimeout))
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return nil, bodyTooLarge(limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, problem.New(http.StatusRequestTimeout, "slow_request", "the body took over "+bodyTimeout.String()+" to arrive")
	case err != nil:
		return nil, problem.Malformed("the body broke off")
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
	if schema == nil || len(b.complaints) >= maxComplaints {
		return value
	}
	nullable := len(schema.AnyOf) > 0
	schema, goType := b.resolve(schema)
	switch value := value.(type) {
	case string:
		if schema.Format == "date-time" {
			t, err := input.ParseTime(value)
			if err != nil {
				b.complaints = append(b.complaints, problem.Sentence(path, err.Error()))
			}
			return t.Format(time.RFC3339Nano)
		}
	case []any:
		for i, item := range value {
			value[i] = b.visit(path+"["+strconv.Itoa(i)+"]", item, schema.Items)
		}
	case map[string]any:
		if schema.Type == huma.TypeObject {
			// A device may add fields of its own to a fix, such as a battery level.
			b.visitFields(path, value, schema, goType == reflect.TypeFor[client.QuoteFix]())
		}
		if nullable && b.complaints == nil { // of a choice of schemas, huma says only that none fits
			var result huma.ValidateResult
			at := "body." + path
			huma.Validate(b.schemas, schema, huma.NewPathBuffer([]byte(at), len(at)), huma.ModeWriteToServer, value, &result)
			b.complaints = append(b.complaints, complaintsOf(result.Errors)...)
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
