package trips

import (
	"cmp"
	"context"

	"github.com/hailring/hailring/dispatch"
)

// People is what trips need of a people.Service.
type People interface {
	Barred(ctx context.Context, riderID, driverID string) (*dispatch.Refusal, error)
	Profile(ctx context.Context, p dispatch.Person) (*dispatch.Profile, error)
}

// bar puts a suspension of the rider or the driver ahead of any other finding against a command.
// The rules then refuse it, unless it repeats one that has succeeded. Either id may be empty.
func (s *Service) bar(ctx context.Context, unfit **dispatch.Refusal, riderID, driverID string) error {
	if s.config.People == nil {
		return nil
	}
	refusal, err := s.config.People.Barred(ctx, riderID, driverID)
	*unfit = cmp.Or(refusal, *unfit)
	return err
}

// defaultCard is nil unless a request asks for the rider's, and there is one.
func (s *Service) defaultCard(ctx context.Context, asked *dispatch.Card, riderID string) (*dispatch.Card, error) {
	if !asked.IsDefault() {
		return nil, nil
	}
	if err := s.config.Machines.Require(dispatch.Version3, "a default card"); err != nil {
		return nil, err
	}
	profile, err := s.config.People.Profile(ctx, dispatch.Person{Role: dispatch.ByRider, ID: riderID})
	return profile.DefaultCard(), err
}
