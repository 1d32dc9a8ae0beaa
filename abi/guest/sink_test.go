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

func TestAJudgeAnswersOnlyWithWhatItHasChanged(t *testing.T) {
	sink := Sink{Judge: func(_ *abi.Response, judgements []abi.Judgement) { judgements[1].Outcome = abi.Refused }}
	m := &module{stages: []Stage{sink.Stage()}}
	answer := m.call(abi.Map(
		abi.String("handle"), abi.Int(abi.KindInt32, 1),
		abi.String("outcome"), abi.String(string(abi.Done)),
		abi.String("repeats"), abi.Bytes(make([]byte, 3))))
	var changes []string
	for change := range answer.Field("judgements").Items() {
		changes = append(changes, fmt.Sprint(change.Field("record").Int(), " ", change.Field("outcome").Text()))
	}
	if got := strings.Join(changes, ", "); got != "1 refused" {
		t.Errorf("got %s", got)
	}
}
