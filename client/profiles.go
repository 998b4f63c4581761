package client

import (
	"context"
	"net/http"
)

// Profile is what the firm keeps about a rider or a driver. Nobody needs one.
type Profile struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Phone     string            `json:"phone"`
	Language  string            `json:"language"`
	Metadata  map[string]string `json:"metadata"`
	Card      *SavedCard        `json:"card,omitempty" doc:"A rider's default card."`
	Vehicles  *[]string         `json:"vehicles,omitzero" doc:"The only vehicles that a driver may go on shift in. Without it, any."`
	Suspended bool              `json:"suspended"`
	Rating    *MeanRating       `json:"rating" doc:"Null until the first."`
}

// SavedCard is a payment method that is saved with Stripe for use off-session.
type SavedCard struct {
	Customer      string `json:"customer,omitempty" maxLength:"255" example:"cus_NffrFeUfNV2Hib"`
	PaymentMethod string `json:"payment_method,omitempty" maxLength:"255" example:"pm_1MqLiJLkdIwHu7ixUEgbFdYF"`
}

// DefaultCard is the Payment that charges the card in the rider's profile. A rider's own token may use it.
func DefaultCard() *Card { return &Card{Method: PayCard} }

// MeanRating sums up the ratings that a person has been given.
type MeanRating struct {
	Mean  float64 `json:"mean" doc:"From 1 to 5, to two decimals."`
	Count int64   `json:"count"`
}

// ProfileUpdate writes a profile. A pointer to a zero value clears its field. A put also clears
// the nil fields that its token may write, apart from Suspended, and a patch leaves them.
type ProfileUpdate struct {
	Name     *string           `json:"name,omitzero" maxLength:"128"`
	Phone    *string           `json:"phone,omitzero" maxLength:"64"`
	Language *string           `json:"language,omitzero" maxLength:"64" example:"pt-BR" doc:"A BCP 47 tag."`
	Metadata map[string]string `json:"metadata,omitempty" doc:"A PATCH merges it into the profile's. An empty value removes its key."`

	Card      *SavedCard `json:"card,omitzero" doc:"A rider's default card. Only for backends and operators."`
	Vehicles  *[]string  `json:"vehicles,omitzero" maxItems:"100" doc:"The only vehicles that a driver may go on shift in; null allows any. Only for backends and operators."`
	Suspended *bool      `json:"suspended,omitzero" doc:"Left out, it stays as it is. Only for backends, operators and dispatchers."`

	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// ProfileChange is what an event about a profile, or a revocation of tokens, reports. It never has a field's value.
type ProfileChange struct {
	Role   Party    `json:"role" enum:"rider,driver,backend,dispatcher,operator,monitor"`
	ID     string   `json:"id"`
	Fields []string `json:"fields,omitempty" doc:"The names of the fields that changed."`
	Actor  string   `json:"actor,omitempty" doc:"Whose token made the change, as role:subject, unless it was the person's own."`
}

// Profile reads the profile of a [ByRider] or a [ByDriver].
func (c *Client) Profile(ctx context.Context, role Party, id string) (Profile, error) {
	return call[Profile](ctx, c, request{method: http.MethodGet, path: profilePath(role, id)})
}

// PutProfile makes or replaces a profile.
func (c *Client) PutProfile(ctx context.Context, role Party, id string, update ProfileUpdate) (Profile, error) {
	return sendOnce[Profile](ctx, c, http.MethodPut, profilePath(role, id), update.IdempotencyKey, update)
}

// PatchProfile changes some fields of a profile, which it makes if there is none.
func (c *Client) PatchProfile(ctx context.Context, role Party, id string, update ProfileUpdate) (Profile, error) {
	return sendOnce[Profile](ctx, c, http.MethodPatch, profilePath(role, id), update.IdempotencyKey, update)
}

func profilePath(role Party, id string) string { return personPath(role, id) + "/profile" }

// Rating is what one side of a completed trip gives the other.
type Rating struct {
	Stars int   `json:"stars" minimum:"1" maximum:"5"`
	By    Party `json:"by,omitempty" enum:"rider,driver" doc:"Who gives it. A rider's or driver's own token may leave it out."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// TripRatings are the stars that the two sides of a trip have given.
type TripRatings struct {
	ByRider  int `json:"by_rider,omitzero"`
	ByDriver int `json:"by_driver,omitzero"`
}

// Rate gives a rating. Each side of a trip gives at most one.
func (c *Client) Rate(ctx context.Context, tripID string, rating Rating) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, tripPath(tripID)+"/rating", rating.IdempotencyKey, rating)
}
