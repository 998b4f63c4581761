package rest

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/internal/edge/api/input"
)

const (
	schemaPrefix = "#/components/schemas/"
	bearerScheme = "token"
)

// newHuma starts from an empty configuration: huma's default adds $schema to
// every reply, and a page that loads scripts from another site.
func newHuma(mux humago.Mux, version string) huma.API {
	format := huma.Format{Marshal: EncodeJSON, Unmarshal: input.DecodeJSON}
	config := huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info: &huma.Info{
				Title:   "Hailring",
				Version: version,
				Description: "Ride-hailing dispatch. Any node answers any request. " +
					"An unknown query parameter or body field gets 422, except in a fix; what a GET returns can be sent back. " +
					"After a 503 or a lost reply, a request may have taken effect: send it again with the same Idempotency-Key. " +
					"Without a key, each copy of a new trip, tip, refund, adjustment or payment retry is a new request. " +
					"A new trip's key is forgotten idempotency_retention_s (a day by default) after the booking, even if the trip is still open.",
			},
			Components: &huma.Components{
				Schemas: huma.NewMapRegistry(schemaPrefix, huma.DefaultSchemaNamer),
				SecuritySchemes: map[string]*huma.SecurityScheme{bearerScheme: {
					Type: "http", Scheme: "bearer", BearerFormat: "JWT",
					Description: "Needed if the cluster has a secret. Each operation lists its roles; a driver or rider reaches only what is its own.",
				}},
			},
		},
		Formats: map[string]huma.Format{JSONType: format, "json": format}, // "json" covers problem+json
	}
	config.AllowAdditionalPropertiesByDefault = true
	return humago.New(mux, config)
}

// OpenAPI is the document so far, for a route to add what huma cannot derive from its types.
func (s *Server) OpenAPI() *huma.OpenAPI { return s.huma.OpenAPI() }

// addDocument comes after every operation, since it completes their document.
func (s *Server) addDocument() {
	allowNullObjects(s.OpenAPI().Components.Schemas)
	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(s.OpenAPI()) })
	s.AddPlain(Route{Pattern: "GET /openapi.json", Allow: Public}, func(w http.ResponseWriter, _ *http.Request) {
		data, err := document()
		if err != nil {
			panic(err)
		}
		w.Header().Set("Content-Type", JSONType)
		_, _ = w.Write(data)
	})
}

// security lists the roles as alternatives, since OpenAPI requires all those of one entry.
func (r Roles) security() (alternatives []map[string][]string) {
	if r.isPublic() {
		return nil
	}
	for _, role := range r {
		alternatives = append(alternatives, map[string][]string{bearerScheme: {string(role)}})
	}
	return alternatives
}

// JSONContent describes a body that huma does not derive from a handler's types.
func JSONContent[T any](s *Server) map[string]*huma.MediaType {
	schema := s.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
	return map[string]*huma.MediaType{JSONType: {Schema: schema}}
}

// allowNullObjects documents a pointer to a struct as that object or null,
// which huma does for scalars only.
func allowNullObjects(registry huma.Registry) {
	for name, schema := range registry.Map() {
		for _, field := range reflect.VisibleFields(registry.TypeFromRef(schemaPrefix + name)) {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property := schema.Properties[key]; property != nil && property.Ref != "" && field.Type.Kind() == reflect.Pointer {
				schema.Properties[key] = &huma.Schema{
					Description: property.Description,
					AnyOf:       []*huma.Schema{{Ref: property.Ref}, {Type: huma.TypeNull}},
				}
			}
		}
	}
}
