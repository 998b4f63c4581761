package metrics

// Trips is Read's TripCounts as they are this instant, for those who work out rates.
func (m *Monitor) Trips() TripCounts { return m.trips.read() }
