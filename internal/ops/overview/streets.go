package overview

import (
	"math"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/service/roads"
)

const (
	maxStreetPoints = 120_000
	// boxPixels is how wide a box is taken to be drawn. Bends of under a pixel are left out.
	boxPixels = 2000
	// namedDegrees is the height of the tallest box whose streets are named.
	namedDegrees = 0.1
)

// Streets are the roads in a Box, for drawing.
type Streets struct {
	Classes     []StreetClass `json:"classes" doc:"Greatest first. The lesser ones are left out of a box that would have over 120,000 points."`
	Attribution string        `json:"attribution" doc:"The credit that must be shown with them."`
}

// StreetClass is the roads of one class.
type StreetClass struct {
	Class string    `json:"class" example:"primary"`
	Lines [][]int32 `json:"lines" doc:"Each has a latitude and a longitude in degrees times 100,000, and then the steps to its other points."`
	Names []string  `json:"names" doc:"One for each line, in a box that is small enough to show them."`
}

// StreetsIn lists as many classes of road as fit, and at least a part of the first.
func StreetsIn(maps roads.Maps, box Box) Streets {
	streets, points := Streets{Attribution: road.Credit}, 0
	bounds := road.Box{Min: geo.Point{Lat: box.South, Lng: box.West}, Max: geo.Point{Lat: box.North, Lng: box.East}}
	for class := range road.Class(road.Classes) {
		drawn := StreetClass{Class: class.String()}
		for _, m := range maps {
			for street := range m.Graph.Streets(bounds, class) {
				if street.Class != class {
					continue
				}
				line := thinned(street.Points, (box.East-box.West)/boxPixels)
				if points += len(line) / 2; points > maxStreetPoints {
					break
				}
				if drawn.Lines = append(drawn.Lines, line); box.North-box.South <= namedDegrees {
					drawn.Names = append(drawn.Names, m.Graph.Names()[street.Name])
				}
			}
		}
		if len(drawn.Lines) > 0 && (points <= maxStreetPoints || len(streets.Classes) == 0) {
			streets.Classes = append(streets.Classes, drawn)
		}
		if points > maxStreetPoints {
			break
		}
	}
	return streets
}

// thinned gives a line's steps, none but the last shorter than so many degrees.
func thinned(points []geo.Point, degrees float64) (steps []int32) {
	var lat, lng int32
	for i, p := range points {
		toLat, toLng := int32(math.Round(p.Lat*1e5))-lat, int32(math.Round(p.Lng*1e5))-lng
		if i == 0 || i == len(points)-1 || math.Hypot(float64(toLat), float64(toLng)) >= degrees*1e5 {
			steps, lat, lng = append(steps, toLat, toLng), lat+toLat, lng+toLng
		}
	}
	return steps
}
