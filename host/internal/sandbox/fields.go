package sandbox

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
)

// readSlots checks the slots that a guest gives a stage, against each other and against those of its earlier stages.
func (g *nativeGuest) readSlots(entries abi.Value) ([]slots.Slot, error) {
	all := []slots.Slot{}
	listed := map[int]bool{0: true}
	for entry := range entries.Items() {
		number, parent := entry.Field("slot").Int(), entry.Field("parent").Int()
		if number < 1 || number > abi.MaxSlots {
			return nil, abiViolation("it gives a field the slot %d, which is not from 1 to %d", number, abi.MaxSlots)
		}
		if !listed[int(parent)] {
			return nil, abiViolation("it lists the slot %d before its parent", number)
		}
		slot := slots.Slot{Number: int(number), Parent: int(parent), Name: entry.Field("name").Text()}
		for _, other := range g.slots {
			isSameField := other.Parent == slot.Parent && other.Name == slot.Name
			if isSameField != (other.Number == slot.Number) {
				return nil, abiViolation("it gives one field two slots, or one slot to two fields")
			}
		}
		if g.slots == nil {
			g.slots = map[int]slots.Slot{}
		}
		g.slots[slot.Number] = slot
		listed[slot.Number] = true
		slot.Whole = entry.Field("whole").Bool()
		slot.IsCheck = entry.Field("check").Bool()
		slot.KeyOf = entry.Field("key_of").Text()
		slot.MovesTo = int(entry.Field("moves_to").Int())
		all = append(all, slot)
	}
	for _, slot := range all {
		if !listed[slot.MovesTo] {
			return nil, abiViolation("it moves a field to the slot %d, which it does not list", slot.MovesTo)
		}
	}
	return all, nil
}
