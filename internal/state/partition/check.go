package partition

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// Check refuses a command that no replica could apply, whatever its state. Once in the
// log, such a command would halt the partition. Other machines' commands pass.
func (s *Set) Check(data []byte) error {
	if len(data) > 0 && data[0] >= KeysEnd {
		return nil
	}
	c, err := wire.Unmarshal[command](data)
	switch {
	case err != nil:
		return err
	case reflect.ValueOf(c).IsZero():
		return errors.New("it is empty")
	case c.Dispatch != nil:
		return s.checkStep(*c.Dispatch)
	case c.Deliver != nil:
		for _, batch := range c.Deliver.Batches {
			for i := range batch.Messages {
				if err := s.checkStep(dispatch.Command{Version: c.Deliver.Version, Message: &batch.Messages[i]}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *Set) checkStep(c dispatch.Command) error {
	if c.Book != nil {
		if _, ok := ParseTripID(c.Book.TripID, s.Partitions()); !ok {
			return fmt.Errorf("trip id %q names no partition", c.Book.TripID)
		}
	}
	return c.Check()
}

// Hidden reports whether a key is never read, and so may differ between replicas. A busy
// driver's record hides the last free one, which depends on where a replica's batches ended.
func Hidden(state replica.Reader, k []byte) bool {
	id, free := bytes.CutPrefix(k, []byte{keyFreeDriver})
	if !free {
		return false
	}
	busy, _ := state.Get(key(keyBusyDriver, string(id))) // a failed read stops the node
	return busy != nil
}
