package fences

import "context"

// Restore is Put for a layer that is already in its stored form.
func (s *Set) Restore(ctx context.Context, name string, count int, data []byte) error {
	version, err := s.config.Editor.PutLayer(ctx, 0, name, count, data)
	if err == nil {
		s.awaitEverywhere(ctx, name, version)
	}
	return err
}
