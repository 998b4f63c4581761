// Package settings defines what an operator can tune while the cluster runs.
package settings

import (
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/hailring/hailring/internal/base/fault"
)

const day = 86_400 // seconds

// Values are the settings in force.
type Values struct {
	OfferTimeoutS     float64 `json:"offer_timeout_s" cbor:"1,keyasint" doc:"How long a driver has to answer an offer."`
	SearchTimeoutS    float64 `json:"search_timeout_s" cbor:"2,keyasint" doc:"How long a trip searches before it ends unmatched."`
	PositionTTLS      float64 `json:"position_ttl_s" cbor:"3,keyasint" doc:"How long a silent driver's position is kept."`
	MatchIntervalMs   int     `json:"match_interval_ms" cbor:"4,keyasint" doc:"The pause between matching rounds."`
	MaxPickupM        float64 `json:"max_pickup_m" cbor:"5,keyasint" doc:"How far from the pickup a driver may be."`
	OpenRidesPerRider int     `json:"open_rides_per_rider" cbor:"6,keyasint" doc:"How many rides one rider may have open."`
	SpeedKmh          float64 `json:"speed_kmh" cbor:"7,keyasint" doc:"The speed that travel times assume."`
	PoolMaxWaitS      float64 `json:"pool_max_wait_s" cbor:"8,keyasint" doc:"The wait promised to a pooled rider."`
	PoolMaxDetour     float64 `json:"pool_max_detour" cbor:"9,keyasint" doc:"The extra time on board promised to a pooled rider, over the direct time."`
	ReplaceAfterS     float64 `json:"replace_after_s" cbor:"10,keyasint" doc:"How long a node is dead before its replicas move to others."`
	AirportGraceS     float64 `json:"airport_grace_s" cbor:"11,keyasint" doc:"How long a silent driver keeps a place in an airport's queue."`
	DetourFactor      float64 `json:"detour_factor" cbor:"12,keyasint" doc:"How many times its great circle a drive is taken to be, in prices only."`
	DriverSilenceS    float64 `json:"driver_silence_s" cbor:"13,keyasint" doc:"How long a driver may be silent before an accepted trip searches again."`

	EventRetentionS       float64 `json:"event_retention_s" cbor:"70,keyasint" doc:"How long an event stays in the feed."`
	TrailRetentionS       float64 `json:"trail_retention_s" cbor:"71,keyasint" doc:"How long a trail is kept after its trip ends."`
	IdempotencyRetentionS float64 `json:"idempotency_retention_s" cbor:"72,keyasint" doc:"How long a booking's Idempotency-Key is remembered after its trip ends."`

	TileURL         string `json:"tile_url" cbor:"110,keyasint,omitempty" doc:"Raster tiles for the console's map, as https://HOST/{z}/{x}/{y}.png; empty for none."`
	TileAttribution string `json:"tile_attribution" cbor:"111,keyasint,omitempty" doc:"The credit that the tiles' provider asks for."`
}

// Patch holds the settings to change; nil leaves one as it is.
type Patch struct {
	OfferTimeoutS     *float64 `json:"offer_timeout_s,omitempty" cbor:"1,keyasint,omitempty"`
	SearchTimeoutS    *float64 `json:"search_timeout_s,omitempty" cbor:"2,keyasint,omitempty"`
	PositionTTLS      *float64 `json:"position_ttl_s,omitempty" cbor:"3,keyasint,omitempty"`
	MatchIntervalMs   *int     `json:"match_interval_ms,omitempty" cbor:"4,keyasint,omitempty"`
	MaxPickupM        *float64 `json:"max_pickup_m,omitempty" cbor:"5,keyasint,omitempty"`
	OpenRidesPerRider *int     `json:"open_rides_per_rider,omitempty" cbor:"6,keyasint,omitempty"`
	SpeedKmh          *float64 `json:"speed_kmh,omitempty" cbor:"7,keyasint,omitempty"`
	PoolMaxWaitS      *float64 `json:"pool_max_wait_s,omitempty" cbor:"8,keyasint,omitempty"`
	PoolMaxDetour     *float64 `json:"pool_max_detour,omitempty" cbor:"9,keyasint,omitempty"`
	ReplaceAfterS     *float64 `json:"replace_after_s,omitempty" cbor:"10,keyasint,omitempty"`
	AirportGraceS     *float64 `json:"airport_grace_s,omitempty" cbor:"11,keyasint,omitempty"`
	DetourFactor      *float64 `json:"detour_factor,omitempty" cbor:"12,keyasint,omitempty"`
	DriverSilenceS    *float64 `json:"driver_silence_s,omitempty" cbor:"13,keyasint,omitempty"`

	EventRetentionS       *float64 `json:"event_retention_s,omitempty" cbor:"70,keyasint,omitempty"`
	TrailRetentionS       *float64 `json:"trail_retention_s,omitempty" cbor:"71,keyasint,omitempty"`
	IdempotencyRetentionS *float64 `json:"idempotency_retention_s,omitempty" cbor:"72,keyasint,omitempty"`

	TileURL         *string `json:"tile_url,omitempty" cbor:"110,keyasint,omitempty"`
	TileAttribution *string `json:"tile_attribution,omitempty" cbor:"111,keyasint,omitempty"`
}

// Defaults are the settings of a new cluster.
func Defaults() Values {
	return Values{
		OfferTimeoutS:     15,
		SearchTimeoutS:    300,
		PositionTTLS:      30,
		MatchIntervalMs:   250,
		MaxPickupM:        20_000,
		OpenRidesPerRider: 1,
		SpeedKmh:          18,
		PoolMaxWaitS:      480,
		PoolMaxDetour:     0.4,
		ReplaceAfterS:     300,
		AirportGraceS:     120,
		DetourFactor:      1.3,
		DriverSilenceS:    180,

		EventRetentionS:       7 * day,
		TrailRetentionS:       30 * day,
		IdempotencyRetentionS: day,
	}
}

// UnmarshalCBOR gives its default to a setting that was added after the values were stored.
func (v *Values) UnmarshalCBOR(data []byte) error {
	type stored Values // without this method
	*v = Defaults()
	return cbor.Unmarshal(data, (*stored)(v))
}

// Seconds turns a setting in seconds into a duration.
func Seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// With returns the values with the patch applied, or an error that names the
// first setting out of its range.
func (v Values) With(p Patch) (Values, error) {
	for _, err := range []error{
		set(&v.OfferTimeoutS, p.OfferTimeoutS, "offer_timeout_s", 0.1, 3600),
		set(&v.SearchTimeoutS, p.SearchTimeoutS, "search_timeout_s", 0.1, day),
		set(&v.PositionTTLS, p.PositionTTLS, "position_ttl_s", 0.1, day),
		set(&v.MatchIntervalMs, p.MatchIntervalMs, "match_interval_ms", 10, 60_000),
		set(&v.MaxPickupM, p.MaxPickupM, "max_pickup_m", 1, 50_000),
		set(&v.OpenRidesPerRider, p.OpenRidesPerRider, "open_rides_per_rider", 1, 1000),
		set(&v.SpeedKmh, p.SpeedKmh, "speed_kmh", 1, 100_000),
		set(&v.PoolMaxWaitS, p.PoolMaxWaitS, "pool_max_wait_s", 1, day),
		set(&v.PoolMaxDetour, p.PoolMaxDetour, "pool_max_detour", 0, 10),
		set(&v.ReplaceAfterS, p.ReplaceAfterS, "replace_after_s", 1, 365*day),
		set(&v.AirportGraceS, p.AirportGraceS, "airport_grace_s", 0.1, day),
		set(&v.DetourFactor, p.DetourFactor, "detour_factor", 1, 5),
		set(&v.DriverSilenceS, p.DriverSilenceS, "driver_silence_s", 1, day),
		set(&v.EventRetentionS, p.EventRetentionS, "event_retention_s", 1, 3650*day),
		set(&v.TrailRetentionS, p.TrailRetentionS, "trail_retention_s", 1, 3650*day),
		// A node retries a request for up to 5 s, and only its key makes that safe.
		set(&v.IdempotencyRetentionS, p.IdempotencyRetentionS, "idempotency_retention_s", 10, 3650*day),
		setTileURL(&v.TileURL, p.TileURL),
		setText(&v.TileAttribution, p.TileAttribution, "tile_attribution"),
	} {
		if err != nil {
			return Values{}, err
		}
	}
	return v, nil
}

func set[T int | float64](field, value *T, name string, least, most T) error {
	if value == nil {
		return nil
	}
	if inRange := *value >= least && *value <= most; !inRange {
		return fault.New(fault.Invalid, "invalid_field", "%s must be from %v to %v, not %v", name, least, most, *value)
	}
	*field = *value
	return nil
}
