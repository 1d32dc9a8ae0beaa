package guest

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

// configureOnly makes a fresh module that has one stage, and returns its answer to the configuration.
func configureOnly(t *testing.T, newStage func() Stage) abi.Value {
	t.Helper()
	allSlots = []*Slot{{}}
	t.Cleanup(func() { batch.in = nil })
	Register("m", "1", Provider{Types: []string{"T"}, New: func(abi.Settings) (Stage, error) { return newStage(), nil }})
	return self.configure(abi.Map(abi.String("role"), abi.String("transform"), abi.String("type"), abi.String("T")))
}

// listedSlots describes the slots in the answer to a configuration.
func listedSlots(answer abi.Value) string {
	var listed []string
	for entry := range answer.Field("fields").Items() {
		listed = append(listed, fmt.Sprintf("%d in %d is %s, whole %t",
			entry.Field("slot").Int(), entry.Field("parent").Int(), entry.Field("name").Text(), entry.Field("whole").Bool()))
	}
	return strings.Join(listed, "; ")
}

// answerTo runs the records, which are in hexadecimal, through the first stage.
func answerTo(t *testing.T, records ...string) string {
	t.Helper()
	body := strings.ReplaceAll("01000000 00000000 00000000"+strings.Join(records, ""), " ", "")
	head := fmt.Sprintf("ffffffffffffffff0200000001000000%02x000000%02x000000", len(records), abi.BatchSteps+len(body)/2)
	request, err := hex.DecodeString(head + body)
	if err != nil {
		t.Fatal(err)
	}
	return hex.EncodeToString(self.process(request))
}

// The open value and the first edits are those in docs/abi.md. The rest is written out from that page's tables.
func TestAnOpenValueIsAnsweredAsSpecified(t *testing.T) {
	configured := configureOnly(t, func() Stage {
		var fields Fields
		card := fields.Add("card")
		tier := fields.AddUnread("tier")
		return Stage{Writes: abi.PartValue, Fields: fields, Apply: func(r *abi.Record) error {
			if card.Get(r).Text() == "4111" {
				return card.Set(r, abi.String("**"))
			}
			return tier.Delete(r)
		}}
	})
	if got := listedSlots(configured); got != "1 in 0 is card, whole true; 2 in 0 is tier, whole false" {
		t.Fatalf("the slots are %s", got)
	}

	got := answerTo(t,
		"04 00000000 16 21000000 03000000 00000000 1d000000 26000000 00000000 00000000 10 04000000 34313131",
		"04 00000000 16 1d000000 03000000 00000000 00000000 00000000 1d000000 22000000 16 00000000", // only an unread tier
		"04 00000000 14 12000000 10 04000000 63617264 10 04000000 34313131")                         // the card, in a whole value
	want := strings.ReplaceAll("4c000000"+
		"01 01000000 04 00000000 18 09000000 0101 10020000002a2a"+
		"01 01000000 04 00000000 18 02000000 0202"+
		"01 01000000 04 00000000 14 10000000 10 04000000 63617264 10020000002a2a", " ", "")
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAFieldIsListedEvenIfItIsAddedAfterTheStageHasItsList(t *testing.T) {
	configured := configureOnly(t, func() Stage {
		fields := Fields{}
		stage := Stage{Fields: fields, Apply: func(*abi.Record) error { return nil }}
		fields.Add("a", "b")
		return stage
	})
	if got := listedSlots(configured); got != "1 in 0 is a, whole false; 2 in 1 is b, whole true" {
		t.Errorf("the slots are %s", got)
	}
}

func TestAFieldCannotBeAddedDuringABatch(t *testing.T) {
	configureOnly(t, func() Stage {
		fields := Fields{}
		return Stage{Fields: fields, Apply: func(r *abi.Record) error { return fields.Add("a").Delete(r) }}
	})
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "add it in the provider's New") {
			t.Errorf("the panic is %s", got)
		}
	}()
	answerTo(t, "04 00000000 16 08000000 01000000 00000000")
}
