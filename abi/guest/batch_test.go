package guest

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

// The batch and its answer are written out from docs/abi.md, so that the SDK is held to that page and not to the host's code.
func TestABatchIsAnsweredAsSpecified(t *testing.T) {
	stage := func(s Stage) func(abi.Settings) (Stage, error) {
		return func(abi.Settings) (Stage, error) { return s, nil }
	}
	Register("m", "1",
		Provider{Role: abi.Predicate, Types: []string{"IsZero"}, New: stage(Stage{Reads: abi.PartValue, Test: func(r *abi.Record) (bool, error) {
			return r.Value.Int() == 0, nil
		}})},
		Provider{Types: []string{"Obey"}, New: stage(Stage{Writes: abi.PartValue, Apply: func(r *abi.Record) error {
			switch r.Value.Int() {
			case 1:
				return ErrDrop
			case 2:
				return errors.New("no")
			default:
				Emit(abi.Record{Value: abi.Data{Value: abi.Bool(true)}})
				return nil
			}
		}})})
	for handle, p := range self.manifest.Provides {
		answer := self.configure(abi.Map(abi.String("role"), abi.String(string(p.Role)), abi.String("type"), abi.String(p.Types[0])))
		if answer.Field("handle").Int() != int64(handle+1) || answer.Field("reads").Int()|answer.Field("writes").Int() != 4 {
			t.Fatalf("%s was configured as %x", p.Types[0], answer)
		}
	}

	squeeze := strings.NewReplacer(" ", "").Replace
	batch, _ := hex.DecodeString(squeeze("ffffffff ffffffff 00000000 01000000 04000000 40000000" +
		"02000000 01000000 01000000" + // Obey, unless IsZero
		"04 00000000 0200" + "04 00000000 0201" + "04 00000000 0202" + "04 00000000 0203"))
	in := self.buffer(len(batch))[:len(batch)]
	copy(in, batch)
	want := squeeze("29000000" + "00" + "02 00000000" + "03 00000000 10020000006e6f" + "01 02000000 04 00000000 0203 04 00000000 0101")
	if got := hex.EncodeToString(self.process(in)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if cursors := hex.EncodeToString(in[:8]); cursors != "0300000000000000" {
		t.Errorf("the cursors are %s", cursors)
	}
}

func TestAPredicateReadsWhatItSaysThatItWrites(t *testing.T) {
	m := newModule("m", "1", []Provider{{Role: abi.Predicate, Types: []string{"P"}, New: func(abi.Settings) (Stage, error) {
		return Stage{Writes: abi.PartKey, Test: func(*abi.Record) (bool, error) { return true, nil }}, nil
	}}})
	if s, err := m.newStage(abi.Predicate, "P", nil); err != nil || s.Reads != abi.PartKey || s.Writes != 0 {
		t.Errorf("it reads %d and writes %d: %v", s.Reads, s.Writes, err)
	}
}

func TestEveryErrorOfAPredicateFailsTheRecord(t *testing.T) {
	apply := dropUnless(func(*abi.Record) (bool, error) { return false, ErrDrop })
	if err := apply(&abi.Record{}); err == nil || errors.Is(err, ErrDrop) {
		t.Errorf("got %#v, want a failure", err)
	}
}
