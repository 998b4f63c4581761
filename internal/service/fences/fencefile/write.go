package fencefile

import (
	"bufio"
	"encoding/json"
	"io"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
)

type (
	position = [2]float64

	featureJSON[C any] struct {
		Type       string          `json:"type"`
		ID         string          `json:"id"`
		Properties propertiesJSON  `json:"properties"`
		Geometry   geometryJSON[C] `json:"geometry"`
	}
	propertiesJSON struct {
		Name    string  `json:"name,omitempty"`
		RadiusM float64 `json:"radius_m,omitempty"`
	}
	geometryJSON[C any] struct {
		Type        string `json:"type"`
		Coordinates C      `json:"coordinates"`
	}
)

// Write writes fences as a FeatureCollection that Read reads back to the same
// fences. A fence's polygons are one feature, and each circle is another with
// the same id.
func Write(w io.Writer, fences []fence.Fence) error {
	out := &featureWriter{Writer: bufio.NewWriter(w)}
	_, _ = out.WriteString(`{"type":"FeatureCollection","features":[` + "\n")
	for _, f := range fences {
		polygons := make([][][]position, len(f.Polygons))
		for i, polygon := range f.Polygons {
			polygons[i] = closedRings(polygon)
		}
		if len(polygons) == 1 {
			writeFeature(out, f, 0, "Polygon", polygons[0])
		} else if len(polygons) > 1 {
			writeFeature(out, f, 0, "MultiPolygon", polygons)
		}
		for _, circle := range f.Circles {
			writeFeature(out, f, circle.RadiusM, "Point", positionOf(circle.Center))
		}
		if out.err != nil {
			return out.err
		}
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}

// featureWriter separates features, and keeps the first error. A failed write
// also fails every later one, and Flush.
type featureWriter struct {
	*bufio.Writer
	separator string
	err       error
}

func writeFeature[C any](out *featureWriter, f fence.Fence, radiusM float64, kind string, coordinates C) {
	if out.err != nil {
		return
	}
	_, _ = out.WriteString(out.separator)
	out.separator = ","
	out.err = json.NewEncoder(out).Encode(featureJSON[C]{
		"Feature", f.ID, propertiesJSON{f.Name, radiusM}, geometryJSON[C]{kind, coordinates},
	})
}

func closedRings(polygon fence.Polygon) [][]position {
	rings := make([][]position, len(polygon))
	for i, ring := range polygon {
		rings[i] = make([]position, 0, len(ring)+1)
		for _, p := range ring {
			rings[i] = append(rings[i], positionOf(p))
		}
		if len(ring) > 0 && ring[0] != ring[len(ring)-1] {
			rings[i] = append(rings[i], rings[i][0])
		}
	}
	return rings
}

func positionOf(p geo.Point) position { return position{p.Lng, p.Lat} }
