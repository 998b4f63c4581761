package dispatch

import "testing"

// oneDriver is a Store for messages that touch only a driver.
type oneDriver struct {
	Store
	driver *Driver
}

func (s *oneDriver) Driver(string) *Driver { return s.driver }
func (s *oneDriver) Region() string        { return "" }
func (s *oneDriver) PutDriver(d *Driver)   { s.driver = d }

func TestOnlyLapsesInARowPause(t *testing.T) {
	const lapse, decline, cancelled = forfeitLapse, forfeitPlace, forfeitNone
	for name, test := range map[string]struct {
		version Version
		ends    []forfeit
		paused  bool
	}{
		"two":                  {Version2, []forfeit{lapse, lapse}, false},
		"three":                {Version2, []forfeit{lapse, lapse, lapse}, true},
		"round a decline":      {Version2, []forfeit{lapse, lapse, decline, lapse}, false},
		"round a rider's exit": {Version2, []forfeit{lapse, lapse, cancelled, lapse}, true},
		"three in an old log":  {0, []forfeit{lapse, lapse, lapse}, false},
	} {
		store := &oneDriver{}
		s := &step{Store: store, now: 1000, version: test.version}
		for attempt, end := range test.ends {
			s.hold("ann", Hold{TripID: "trip", Attempt: attempt, Stage: Offered}, Slot{}, false)
			s.release(&Message{TripID: "trip", Attempt: attempt, DriverID: "ann", Forfeit: end})
		}
		if d := store.driver; (d.PausedAt != 0) != test.paused || test.version < Version2 && d.Lapses != 0 {
			t.Errorf("%s: the driver is %+v", name, d)
		}
	}
}
