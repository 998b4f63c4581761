package dispatch

// Rider is the record at a rider's home. It exists only while a trip is open.
type Rider struct {
	ID   string     `cbor:"1,keyasint"`
	Open []OpenTrip `cbor:"2,keyasint,omitempty"`
}

// OpenTrip is what a rider's home knows of a trip that has not ended.
type OpenTrip struct {
	ID       string `cbor:"1,keyasint"`
	Kind     Kind   `cbor:"2,keyasint"`
	SearchAt int64  `cbor:"3,keyasint"` // when the search for a driver starts
}

// Receipt ties one of a rider's idempotency keys to the trip that it made.
type Receipt struct {
	TripID      string `cbor:"1,keyasint"`
	RequestHash uint64 `cbor:"2,keyasint"`
	At          int64  `cbor:"3,keyasint"`
}
