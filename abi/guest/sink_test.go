package guest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

func TestASinkThatEmitsFailsItsRecord(t *testing.T) {
	batch.openAt = 0 // An earlier test may have left an open value.
	for _, returned := range []error{nil, ErrDrop} {
		sink := Sink{Encode: func(r *abi.Record) (abi.Request, error) {
			Emit(*r)
			return abi.Request{}, returned
		}}
		err := sink.Stage().Apply(&abi.Record{Value: abi.Data{Value: abi.Map(abi.String("method"), abi.String("DELETE"))}})
		batch.emitted = nil
		if !strings.Contains(fmt.Sprint(err), "cannot call Emit") {
			t.Errorf("Encode returned %v, and the stage %v", returned, err)
		}
	}
}
