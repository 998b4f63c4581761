// Package settings defines what an operator can tune while the cluster runs.
package settings

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/fault"
)

// Values are the settings in force. Each is declared here alone, besides its public
// type in package client: with its stored number, its default and range, and the
// cluster version that brought it, if that is not the first.
type Values struct {
	OfferTimeoutS     float64 `cbor:"1,keyasint" default:"15" range:"0.1 3600"`
	SearchTimeoutS    float64 `cbor:"2,keyasint" default:"300" range:"0.1 86400"`
	PositionTTLS      float64 `cbor:"3,keyasint" default:"30" range:"0.1 86400"`
	MatchIntervalMs   int     `cbor:"4,keyasint" default:"250" range:"10 60000"`
	MaxPickupM        float64 `cbor:"5,keyasint" default:"20000" range:"1 50000"`
	OpenRidesPerRider int     `cbor:"6,keyasint" default:"1" range:"1 1000"`
	SpeedKmh          float64 `cbor:"7,keyasint" default:"18" range:"1 100000"`
	PoolMaxWaitS      float64 `cbor:"8,keyasint" default:"480" range:"1 86400"`
	PoolMaxDetour     float64 `cbor:"9,keyasint" default:"0.4" range:"0 10"`
	ReplaceAfterS     float64 `cbor:"10,keyasint" default:"300" range:"1 31536000"`
	AirportGraceS     float64 `cbor:"11,keyasint" default:"120" range:"0.1 86400"`
	DetourFactor      float64 `cbor:"12,keyasint" default:"1.3" range:"1 5" since:"2"`
	DriverSilenceS    float64 `cbor:"13,keyasint" default:"180" range:"1 86400" since:"2"`
	MaxSnapM          float64 `cbor:"20,keyasint" default:"300" range:"1 5000" since:"2"`
	VehicleIdleS      float64 `cbor:"220,keyasint,omitempty" default:"14400" range:"1 31536000" since:"3"`

	EventRetentionS float64 `cbor:"70,keyasint" default:"604800" range:"1 315360000"`
	TrailRetentionS float64 `cbor:"71,keyasint" default:"2592000" range:"1 315360000"`
	// A node retries a request for up to 5 s, and only its key makes that safe.
	IdempotencyRetentionS float64 `cbor:"72,keyasint" default:"86400" range:"10 315360000"`
	// TripRetentionS is 0 to keep trips for ever.
	TripRetentionS float64 `cbor:"240,keyasint,omitempty" default:"0" range:"0 3153600000" since:"3"`

	TileURL         string `cbor:"110,keyasint,omitempty"`
	TileAttribution string `cbor:"111,keyasint,omitempty"`
}

// Patch holds the settings to change; nil leaves one as it is. It is stored under the numbers of Values.
type Patch client.SettingsPatch

const maxTextBytes = 1024

var defaults, storedPatch = declare()

// declare reads the tags of Values.
func declare() (values Values, patch reflect.Type) {
	var fields []reflect.StructField
	for field, value := range reflect.ValueOf(&values).Elem().Fields() {
		if text := field.Tag.Get("default"); text != "" {
			value.Set(number(text, field.Type))
		}
		tag := `cbor:"` + strings.TrimSuffix(field.Tag.Get("cbor"), ",omitempty") + `,omitempty"`
		fields = append(fields, reflect.StructField{Name: field.Name, Type: reflect.PointerTo(field.Type), Tag: reflect.StructTag(tag)})
	}
	return values, reflect.StructOf(fields)
}

func number(text string, as reflect.Type) reflect.Value {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(err)
	}
	return reflect.ValueOf(n).Convert(as)
}

// Defaults are the settings of a new cluster.
func Defaults() Values { return defaults }

// UnmarshalCBOR gives its default to a setting that was added after the values were stored.
func (v *Values) UnmarshalCBOR(data []byte) error {
	type stored Values // without this method
	*v = defaults
	return cbor.Unmarshal(data, (*stored)(v))
}

// MarshalCBOR leaves out a setting that is omitempty while it has its default, so that during
// an upgrade this node stores the same bytes as one that does not know the setting.
func (v Values) MarshalCBOR() ([]byte, error) {
	type stored Values // without this method
	for field, value := range reflect.ValueOf(&v).Elem().Fields() {
		if strings.HasSuffix(field.Tag.Get("cbor"), ",omitempty") && value.Equal(reflect.ValueOf(defaults).Field(field.Index[0])) {
			value.SetZero()
		}
	}
	return cbor.Marshal(stored(v))
}

// MarshalCBOR implements cbor.Marshaler.
func (p Patch) MarshalCBOR() ([]byte, error) {
	return cbor.Marshal(reflect.ValueOf(p).Convert(storedPatch).Interface())
}

// UnmarshalCBOR implements cbor.Unmarshaler.
func (p *Patch) UnmarshalCBOR(data []byte) error {
	return cbor.Unmarshal(data, reflect.ValueOf(p).Convert(reflect.PointerTo(storedPatch)).Interface())
}

// Seconds turns a setting in seconds into a duration.
func Seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// With returns the values with the patch applied, or an error that names the
// first setting out of its range.
func (v Values) With(p Patch) (Values, error) {
	for field, patched := range reflect.ValueOf(p).Fields() {
		if patched.IsNil() {
			continue
		}
		value, target := patched.Elem(), reflect.ValueOf(&v).Elem().Field(field.Index[0])
		if err := check(field.Index[0], value); err != nil {
			return Values{}, err
		}
		if target.Set(value); target.Kind() == reflect.String {
			target.SetString(strings.TrimSpace(value.String()))
		}
	}
	if err := checkTileURL(v.TileURL); err != nil {
		return Values{}, err
	}
	return v, nil
}

func check(index int, value reflect.Value) error {
	if value.Kind() == reflect.String {
		if value.Len() > maxTextBytes {
			return fault.InvalidField("%s must be at most %d bytes, not %d", nameOf(index), maxTextBytes, value.Len())
		}
		return nil
	}
	least, most, _ := strings.Cut(reflect.TypeFor[Values]().Field(index).Tag.Get("range"), " ")
	float := reflect.TypeFor[float64]()
	n := value.Convert(float).Float()
	if n >= number(least, float).Float() && n <= number(most, float).Float() {
		return nil
	}
	return fault.InvalidField("%s must be from %s to %s, not %s", nameOf(index), least, most, strconv.FormatFloat(n, 'f', -1, 64))
}

// Needs gives the cluster version that a patch needs, and the setting that needs it.
// An older node would skip that setting.
func (v Values) Needs(p Patch) (version uint8, name string) {
	for field, now := range reflect.ValueOf(v).Fields() {
		since, _ := strconv.ParseUint(field.Tag.Get("since"), 10, 8) // 0 if it has none
		if patched := reflect.ValueOf(p).Field(field.Index[0]); uint8(since) > version && !patched.IsNil() && !patched.Elem().Equal(now) {
			version, name = uint8(since), nameOf(field.Index[0])
		}
	}
	return version, name
}

func nameOf(index int) string { return reflect.TypeFor[client.Settings]().Field(index).Tag.Get("json") }
