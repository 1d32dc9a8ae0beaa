package lookup

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAnIndexHoldsWhatAMapWould(t *testing.T) {
	for _, keys := range []int{5, 12, 100, 3000} {
		random := rand.New(rand.NewPCG(uint64(keys), 1))
		var x index
		want := map[string]string{}
		for step := range 20_000 {
			// The empty key is among them, and so are keys that start with others.
			key := strings.TrimPrefix(fmt.Sprint(random.IntN(keys)), "0")
			switch random.IntN(3) {
			case 0:
				want[key] = fmt.Sprint(step)
				x.put(newEntry([]byte(key), Answer{Head: want[key]}))
			case 1:
				delete(want, key)
				x.delete([]byte(key))
			default:
				x.prefetch([]uint64{hashOf([]byte(key))})
			}
			other := strings.TrimPrefix(fmt.Sprint(random.IntN(keys)), "0")
			got := ""
			if e := x.get([]byte(other)); e != nil {
				got = e.answer().Head
			}
			if got != want[other] || x.count != len(want) {
				t.Fatalf("%d keys, step %d: %q has %q of %d entries, want %q of %d", keys, step, other, got, x.count, want[other], len(want))
			}
		}
		var bytes int64
		for key, head := range want {
			bytes += int64(entryOverhead + len(key) + len(head))
		}
		if x.bytes != bytes {
			t.Errorf("%d keys: it counts %d bytes, want %d", keys, x.bytes, bytes)
		}
	}
}
