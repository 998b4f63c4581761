package fencefile

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/hailring/hailring/geo/fence"
)

// maxListed is how many property names an error shows.
const maxListed = 100

// collector gathers features into fences.
type collector struct {
	options  Options
	fences   []fence.Fence
	byID     map[string]origin
	position int // of the next feature
	skipped  int

	sawID, sawName  bool         // some feature has the property that the options name
	firstProperties gjson.Result // to list, if none has
}

// origin is where an id first appeared.
type origin struct {
	fence, position int
	byPosition      bool // the feature had no id
}

func newCollector(options Options) *collector {
	return &collector{options: options, byID: map[string]origin{}}
}

// add takes a Feature, or a bare geometry in its place.
func (c *collector) add(feature gjson.Result) error {
	position := c.position
	c.position++
	properties := member(feature, "properties")
	if !c.firstProperties.IsObject() {
		c.firstProperties = properties
	}
	id := member(feature, "id")
	if c.options.IDProperty != "" {
		if named := member(properties, c.options.IDProperty); scalar(named) != "" {
			id, c.sawID = named, true
		}
		c.sawID = c.sawID || c.options.IDProperty == "id" && scalar(id) != ""
	}
	name := member(properties, cmp.Or(c.options.NameProperty, "name"))
	c.sawName = c.sawName || name.Exists()

	f := fence.Fence{ID: scalar(id), Name: scalar(name)}
	geometry, err := geometryOf(feature)
	if err == nil && isEmpty(geometry) {
		c.skipped++
		return nil
	}
	if err == nil {
		err = checkLabels(f, id)
	}
	if err == nil {
		err = readShapes(&f, geometry, member(properties, "radius_m"))
	}
	if err != nil {
		return invalid("%s: %v", describe(position, f), err)
	}
	return c.merge(f, position)
}

func geometryOf(feature gjson.Result) (gjson.Result, error) {
	if !feature.IsObject() {
		return feature, errors.New("it is not a JSON object")
	}
	geometry := member(feature, "geometry")
	switch {
	case geometry.Exists():
		return geometry, nil
	case isType(feature, "Feature"):
		return geometry, errors.New(`it has no "geometry" member`)
	}
	return feature, nil
}

func (c *collector) merge(f fence.Fence, position int) error {
	byPosition := f.ID == ""
	if byPosition {
		f.ID = strconv.Itoa(position)
	}
	first, seen := c.byID[f.ID]
	switch {
	case !seen && len(c.fences) == MaxFences:
		return tooLarge("the file is over the limit of %d fences a layer", MaxFences)
	case !seen:
		c.byID[f.ID] = origin{len(c.fences), position, byPosition}
		c.fences = append(c.fences, f)
	case byPosition || first.byPosition:
		return invalid("%s: it would share its id with feature %d, since a feature without an id takes its position; give every feature an id",
			describe(position, f), first.position)
	default:
		whole := &c.fences[first.fence]
		whole.Name = cmp.Or(whole.Name, f.Name)
		whole.Polygons = append(whole.Polygons, f.Polygons...)
		whole.Circles = append(whole.Circles, f.Circles...)
	}
	return nil
}

func (c *collector) finish() ([]fence.Fence, error) {
	switch {
	case c.position == 0:
		return nil, nil
	case len(c.fences) == 0:
		return nil, invalid("no feature has a geometry, from feature 0 to feature %d", c.position-1)
	case c.options.IDProperty != "" && !c.sawID:
		return nil, c.lacking("id_property", c.options.IDProperty)
	case c.options.NameProperty != "" && !c.sawName:
		return nil, c.lacking("name_property", c.options.NameProperty)
	}
	return c.fences, nestRings(c.fences)
}

func (c *collector) lacking(option, property string) error {
	var names []string
	if c.firstProperties.IsObject() {
		for key := range c.firstProperties.ForEach {
			if len(names) == maxListed {
				names = append(names, "and more")
				break
			}
			names = append(names, quoted(key.Str))
		}
	}
	return invalid("no feature has a value for the %s %s; the properties are: %s",
		option, quoted(property), cmp.Or(strings.Join(names, ", "), "none"))
}

func checkLabels(f fence.Fence, id gjson.Result) error {
	switch {
	case id.Type == gjson.JSON:
		return errors.New("its id must be text or a number")
	case len(f.ID) > maxIDBytes:
		return fmt.Errorf("its id is over the limit of %d bytes", maxIDBytes)
	case strings.Contains(f.ID, "/") || strings.ContainsFunc(f.ID, unicode.IsControl):
		return errors.New(`an id may not hold "/" or control characters; name another id_property`)
	case len(f.Name) > maxNameBytes:
		return fmt.Errorf("its name is over the limit of %d bytes", maxNameBytes)
	}
	return nil
}

// scalar is a value as text, or "" for null. Whole numbers are exact and have
// one spelling, since tools turn 123 into 123.0.
func scalar(value gjson.Result) string {
	if value.Type != gjson.Number {
		return value.String()
	}
	// The bounds keep a hostile exponent from costing time.
	if len(value.Raw) <= maxIDBytes && (value.Num >= 1 && value.Num < 1e128 || value.Num <= -1 && value.Num > -1e128) {
		if exact, ok := new(big.Rat).SetString(value.Raw); ok && exact.IsInt() {
			return exact.Num().String()
		}
	}
	if value.Num == 0 {
		return "0"
	}
	return value.String()
}

func describe(position int, f fence.Fence) string {
	var labels []string
	if f.ID != "" {
		labels = append(labels, "id "+quoted(f.ID))
	}
	if f.Name != "" {
		labels = append(labels, "name "+quoted(f.Name))
	}
	if labels == nil {
		return fmt.Sprintf("feature %d", position)
	}
	return fmt.Sprintf("feature %d (%s)", position, strings.Join(labels, ", "))
}

// quoted makes the start of a file's text safe to show.
func quoted(text string) string { return fmt.Sprintf("%.64q", text) }
