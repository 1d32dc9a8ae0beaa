package lookup

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
)

func TestACacheKeepsToItsSizeAndKeepsWhatIsUsed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	now := time.Now()
	c := cache{maxBytes: 20_000}
	c.put("hot", notFound, now.Add(time.Minute))
	for range 5000 {
		c.put(fmt.Sprint(random.IntN(300)), answerWith(abi.Bytes(make([]byte, random.IntN(1000)))), now.Add(time.Minute))
		if _, isCached := c.get([]byte("hot"), now); !isCached {
			t.Fatal("a key that is used all the time has been dropped")
		}
		var size int64
		for _, generation := range []map[string]cached{c.young, c.old} {
			for key, entry := range generation {
				size += sizeOf(key, entry.answer)
			}
		}
		if size > c.maxBytes {
			t.Fatalf("it holds %d bytes", size)
		}
	}
	if _, isCached := c.get([]byte("hot"), now.Add(time.Minute)); isCached {
		t.Error("an answer outlasts its time")
	}
}
