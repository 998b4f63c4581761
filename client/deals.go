package client

// Discount is taken off a fare, out of the platform's share. It has an Amount or a Percent.
type Discount struct {
	Code    string  `json:"code,omitempty" maxLength:"64" doc:"Your name for it, which the fare's item shows. Hailring does not look it up."`
	Amount  int64   `json:"amount,omitzero" minimum:"0" maximum:"1000000000"`
	Percent float64 `json:"percent,omitzero" minimum:"0" maximum:"100" doc:"Of the total without extras."`
	Max     int64   `json:"max,omitzero" minimum:"0" maximum:"1000000000" doc:"The most that percent takes off."`
}
