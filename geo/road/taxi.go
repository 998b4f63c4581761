package road

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Tags are the keys and values of an OpenStreetMap element.
type Tags [][2]string

func (t Tags) get(key string) string {
	for _, tag := range t {
		if tag[0] == key {
			return strings.TrimSpace(tag[1])
		}
	}
	return ""
}

// on reports whether a key has a value other than "no".
func (t Tags) on(key string) bool { return t.get(key) != "" && t.get(key) != "no" }

// modes are the classes of vehicle that a taxi belongs to, most specific first.
var modes = []string{"taxi", "psv", "motorcar", "motor_vehicle", "vehicle"}

// forTaxi is the value of the most specific key such as "oneway:taxi", or else of the plain one.
func (t Tags) forTaxi(key string) string {
	for _, mode := range modes {
		if value := t.get(key + ":" + mode); value != "" {
			return value
		}
	}
	return t.get(key)
}

type access uint8

const (
	unstated access = iota
	closed
	toAddress // only to reach an address
	open
)

var accessValues = map[string]access{
	"yes": open, "permissive": open, "designated": open, "official": open, "public": open, "taxi": open, "psv": open, "discouraged": open,
	"private": toAddress, "destination": toAddress, "customers": toAddress, "delivery": toAddress, "residents": toAddress, "permit": toAddress,
	"no": closed, "agricultural": closed, "forestry": closed, "emergency": closed, "military": closed, "bus": closed, "restricted": closed,
}

// access is what the most specific tag allows in a direction: ":forward", ":backward" or "".
// It is byMode if that tag names a class of vehicle.
func (t Tags) access(direction string) (allowed access, byMode bool) {
	of := func(key string) (most access) {
		for value := range strings.SplitSeq(cmp.Or(t.get(key+direction), t.get(key)), ";") {
			most = max(most, accessValues[strings.TrimSpace(value)])
		}
		return most
	}
	for _, mode := range modes {
		if allowed = of(mode); allowed != unstated {
			return allowed, true
		}
	}
	return of("access"), false
}

// highway is what a value of the highway tag implies.
type highway struct {
	class    Class
	limitKmh float64 // if none is tagged
	pace     float64 // the share of the limit that city traffic keeps up between junctions
	byPermit bool    // closed unless a tag lets cars or taxis in
}

var highways = map[string]highway{
	"motorway":       {Motorway, 100, 0.65, false},
	"motorway_link":  {Motorway, 60, 0.6, false},
	"trunk":          {Trunk, 70, 0.62, false},
	"trunk_link":     {Trunk, 50, 0.6, false},
	"primary":        {Primary, 50, 0.62, false},
	"primary_link":   {Primary, 40, 0.6, false},
	"secondary":      {Secondary, 50, 0.58, false},
	"secondary_link": {Secondary, 40, 0.55, false},
	"tertiary":       {Tertiary, 50, 0.54, false},
	"tertiary_link":  {Tertiary, 40, 0.54, false},
	"unclassified":   {Residential, 45, 0.5, false},
	"residential":    {Residential, 40, 0.5, false},
	"road":           {Residential, 40, 0.5, false},
	"living_street":  {Residential, 15, 0.7, false},
	"service":        {Service, 20, 0.6, false},
	"busway":         {Tertiary, 40, 0.6, true},
	"pedestrian":     {Service, 10, 0.7, true},
	"track":          {Service, 20, 0.6, true},
}

var unpaved = []string{"unpaved", "gravel", "dirt", "earth", "ground", "grass", "sand", "mud"}

// profile is how a taxi may use a way.
type profile struct {
	class Class
	flags flags
	kmh   [2]float64 // along the way's drawing and against it; 0 if it may not
}

// profileOf is false for a way that a taxi cannot use. That includes every ferry.
func profileOf(t Tags) (p profile, ok bool) {
	kind := t.get("highway")
	h, ok := highways[kind]
	if !ok || t.get("area") == "yes" || t.get("impassable") == "yes" || t.get("smoothness") == "impassable" {
		return p, false
	}
	p.class = h.class
	h.byPermit = h.byPermit || t.get("service") == "emergency_access"
	circular := t.get("junction") == "roundabout" || t.get("junction") == "circular"
	allowed := directions(t.forTaxi("oneway"), circular || h.class == Motorway)
	for i, direction := range []string{":forward", ":backward"} {
		a, byMode := t.access(direction)
		if !allowed[i] || a == closed || h.byPermit && !byMode {
			continue
		}
		if a == toAddress {
			p.flags |= private
		}
		limit := cmp.Or(limitKmh(t.get("maxspeed"+direction)), limitKmh(t.get("maxspeed")), h.limitKmh)
		if slices.Contains(unpaved, t.get("surface")) {
			limit = min(limit, 30)
		}
		p.kmh[i] = h.pace * max(5, min(limit, 2*h.limitKmh, 130))
	}
	for flag, set := range map[flags]bool{
		roundabout: circular,
		tunnel:     t.on("tunnel") && t.get("tunnel") != "building_passage",
		bridge:     t.on("bridge"),
		noStopping: h.class == Motorway || t.on("motorroad"),
	} {
		if set {
			p.flags |= flag
		}
	}
	return p, p.kmh != [2]float64{}
}

// directions says whether a value of the oneway tag lets a car go along the drawing, and against it.
func directions(oneway string, implied bool) [2]bool {
	switch oneway {
	case "yes", "true", "1":
		return [2]bool{true, false}
	case "-1", "reverse":
		return [2]bool{false, true}
	case "no", "false", "0", "alternating":
		return [2]bool{true, true}
	case "reversible":
		return [2]bool{}
	}
	return [2]bool{true, !implied}
}

var zoneLimitsKmh = map[string]float64{
	"urban": 50, "rural": 90, "trunk": 100, "motorway": 120, "living_street": 15, "walk": 7, "nsl_single": 96, "nsl_dual": 112,
}

// limitKmh reads a maxspeed such as "50", "25 mph", "PT:urban" or "DE:zone30". Of a
// list it takes the least. It is 0 for "none", and for all else that names no speed.
func limitKmh(text string) (least float64) {
	for _, value := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ';' || r == '|' }) {
		value = strings.TrimSpace(value[strings.LastIndex(value, ":")+1:])
		kmh, err := strconv.ParseFloat(strings.TrimFunc(value, func(r rune) bool { return !unicode.IsDigit(r) && r != '-' }), 64)
		switch {
		case err != nil:
			kmh = zoneLimitsKmh[value]
		case strings.HasSuffix(value, "mph"):
			kmh *= 1.609344
		case strings.HasSuffix(value, "knots"):
			kmh *= 1.852
		}
		if kmh > 0 && (least == 0 || kmh < least) {
			least = kmh
		}
	}
	return least
}

// passable are the barriers that let a car through unless a tag says otherwise.
var passable = []string{
	"no", "kerb", "gate", "lift_gate", "swing_gate", "sliding_gate", "entrance", "toll_booth", "border_control",
	"cattle_grid", "height_restrictor", "sally_port", "arch", "bump_gate", "spikes",
}

// passageOf says whether a taxi may pass a node.
func passageOf(t Tags) access {
	barrier := t.get("barrier")
	if barrier == "" {
		return open
	}
	allowed, byMode := t.access("")
	switch {
	case slices.Contains(passable, barrier) || t.get("bollard") == "rising" && allowed != unstated:
		allowed = cmp.Or(allowed, open)
	case !byMode && allowed != open:
		return closed
	}
	if allowed == open && t.get("locked") == "yes" {
		return toAddress
	}
	return allowed
}

// restrictionOf is the kind of a relation that binds a taxi at all hours, such as "no_left_turn", or "".
func restrictionOf(t Tags) string {
	mode, ok := strings.CutPrefix(t.get("type"), "restriction")
	if !ok || mode != "" && !slices.Contains(modes, mode[1:]) {
		return ""
	}
	for excepted := range strings.FieldsFuncSeq(t.get("except"), func(r rune) bool { return r == ';' || r == ',' || r == ' ' }) {
		if slices.Contains(modes, excepted) {
			return ""
		}
	}
	kind := t.forTaxi("restriction")
	if strings.HasSuffix(kind, "_on_red") || !strings.HasPrefix(kind, "no_") && !strings.HasPrefix(kind, "only_") {
		return ""
	}
	return kind
}
